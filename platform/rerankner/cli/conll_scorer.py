"""`rerankner-conll-scorer`, which stands in for the reference `scorer.pl` in programs that parse what that prints."""

from collections.abc import Iterator
from typing import Annotated, Literal

import typer

from rerankner._errors import InputError, suggest, visible
from rerankner.cli.data import read_filled
from rerankner.cli.main import run_command
from rerankner.cli.printing import warn
from rerankner.corpus.chains import name_and_part
from rerankner.corpus.reading.options import ReadSettings
from rerankner.corpus.reading.source import Notes
from rerankner.scoring.alignment import pair
from rerankner.scoring.coreference import Tally, blanc, count, pooled

_ALL = ("muc", "bcub", "ceafm", "ceafe", "blanc")
_RULE = "-" * 74

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def score(
    metric: Annotated[Literal["muc", "bcub", "ceafm", "ceafe", "blanc", "lea", "all"], typer.Argument()],
    key: Annotated[str, typer.Argument(help="The gold, as CoNLL columns.")],
    response: Annotated[str, typer.Argument(help="The predictions, as CoNLL columns.")],
    name: Annotated[
        str | None, typer.Argument(help="One document, as it follows `#begin document`; or `none` for totals alone.")
    ] = None,
) -> None:
    """Score coreference with the arguments and the output of the CoNLL reference scorer 8.01."""
    notes, settings = Notes(), ReadSettings(format="conll2012", layer="coreference")
    wanted, given = (read_filled(path, settings, notes).documents for path in (key, response))
    names = ["({}); part {}".format(*name_and_part(document.id)) for document in wanted]
    tallies = dict(zip(names, map(count, wanted, pair(wanted, given, notes)), strict=True))
    if name not in (None, "none"):
        spellings = {spelt: each for each, d in zip(names, wanted, strict=True) for spelt in (each, f"({d.id});", d.id)}
        if (chosen := spellings.get(str(name).strip())) is None:
            raise InputError(f"The key has no document {name!r}. {suggest(str(name), names[:20])}")
        tallies = {chosen: tallies[chosen]}
    warn(notes)
    print("version: 8.01")
    for each in _ALL if metric == "all" else [metric]:
        print(f"\nMETRIC {each}:\n" * (metric == "all"), end="")
        for document, counts in tallies.items() if name != "none" else ():
            print(f"{visible(document)}:\n{_line(counts, each)}\n{_RULE}")
        print(*_totals(each, pooled(tallies.values())), sep="\n")


def _totals(metric: str, counts: Tally) -> Iterator[str]:
    yield f"\n====== TOTALS =======\nIdentification of Mentions: {_line(counts, 'mentions')}\n{_RULE}"
    if metric != "blanc":
        yield f"Coreference: {_line(counts, metric)}\n{_RULE}"
        return
    yield f"\nCoreference:\nCoreference links: {_line(counts, 'coreference_links')}\n{_RULE}"
    yield f"Non-coreference links: {_line(counts, 'non_coreference_links')}\n{_RULE}"
    yield f"BLANC: {_line(counts, metric)}\n{_RULE}"


def _line(counts: Tally, metric: str) -> str:
    """The reference truncates its percentages, and gives BLANC's means as fractions of 1."""
    scores = blanc(counts) if metric == "blanc" else counts[metric].scores()
    parts = (scores["recall"], 1, scores["precision"], 1) if metric == "blanc" else counts[metric]
    recalled, key, correct, response = (f"{part:.15g}" for part in parts)
    precision, recall, f1 = (f"{int(scores[name] * 10000) / 100:g}%" for name in ("precision", "recall", "f1"))
    return f"Recall: ({recalled} / {key}) {recall}\tPrecision: ({correct} / {response}) {precision}\tF1: {f1}"


def main() -> None:
    run_command(app)
