"""`rerankner init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from rerankner.cli.data import print_reading
from rerankner.cli.options import FormatOption, ReadingOption, reading_keys, warn
from rerankner.corpus.reading.source import Notes


def init(
    train: Annotated[str, typer.Argument(help="The training data: a file, a folder, a glob, or ARCHIVE[::FOLDER].")],
    dev: Annotated[str | None, typer.Option(help="Otherwise a tenth of the training data is held out.")] = None,
    test: Annotated[str | None, typer.Option(help="Scored once, after everything has been chosen.")] = None,
    output: Annotated[Path, typer.Option(help="The job file to write. Its stem names the model.")] = Path("job.yaml"),
    format: FormatOption = None,
    settings: ReadingOption = None,
) -> None:
    """Write a commented job file that fits the data and this machine."""
    from rerankner.pipeline.new_job import write_new_job  # it imports torch, to look for a GPU

    notes = Notes()
    locations = {split: given for split, given in (("train", train), ("dev", dev), ("test", test)) if given is not None}
    print_reading(write_new_job(locations, reading_keys(format, settings), output, notes), notes)
    warn(notes)
    print(f"Wrote {output}. Train with: rerankner run {shlex.quote(str(output))}")
