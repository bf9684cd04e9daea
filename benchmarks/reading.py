"""Measures `rerankner data check`, as a whole command, in CPU seconds and peak memory.

python benchmarks/reading.py benchmarks/corpora/genia/w2ner/train.json   # a JSON array, and ten times as much
python benchmarks/reading.py --megabytes 10 [--shape columns]            # two-word sentences, the costliest kind
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COMMAND = Path(sys.executable).with_name("rerankner")

# What comes before the sentences, a sentence, and what comes after them.
SHAPES = {
    "columns": ("", "a B-X\nb O\n\n", ""),
    "one-word": ("", "a B\n\n", ""),
    "spreadsheet": ("Word,Tag\n", "a,B-X\nb,O\n\n", ""),
    "documents": ("", '{"text":"a b","mentions":[{"label":"X","spans":[[0,1]]}]}\n', ""),
    "w2ner": ("[", '{"sentence":["a","b"],"ner":[{"index":[0],"type":"X"}]},', '{"sentence":["a"],"ner":[]}]'),
    "hugging-face": ("", '{"tokens":["a","b"],"ner_tags":["B-X","O"]}\n', ""),
    "conll2012": (
        "#begin document (d); part 000\n",
        "d 0 0 a - - - - - - (X) -\nd 0 1 b - - - - - - * -\n\n",
        "#end document\n",
    ),
    "dai": ("", "a b\n0,0 X\n\n", ""),
    "genia": ("<set><article>", '<sentence><cons sem="G#DNA">a</cons> b</sentence>\n', "</article></set>"),
    "brat": ("", "T1\tX 0 1\ta\n", ""),
}


def check(path: Path) -> tuple[float, float, str]:
    """CPU seconds, peak megabytes, and any error."""
    command = [COMMAND, "data", "check", path, "--json"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        error = process.stderr.read().strip()
        _, _, usage = os.wait4(process.pid, 0)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, error


def tenfold(path: Path, folder: Path) -> None:
    larger = folder / path.name
    larger.write_text(json.dumps(json.loads(path.read_bytes()) * 10))
    (once, _, _), (ten, _, error) = min(check(path) for _ in range(3)), min(check(larger) for _ in range(2))
    print(error or f"{once:.2f} s; ten times the data: {ten:.2f} s, {ten / once:.1f} times as long")


def short_sentences(shape: str, megabytes: int, folder: Path) -> None:
    before, sentence, after = SHAPES[shape]
    path = folder / ("corpus.ann" if shape == "brat" else "corpus")
    (folder / "corpus.txt").write_text("a b")
    with path.open("w") as file:
        file.writelines([before, *[sentence * (10**6 // len(sentence))] * megabytes, after])
    seconds, memory, error = check(path)
    print(f"{shape:<14}{megabytes:>4} MB {seconds:7.1f} s {memory:7.0f} MB  {error}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", type=Path, nargs="?")
    parser.add_argument("--megabytes", type=int, default=10)
    parser.add_argument("--shape", choices=SHAPES, action="append")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.path:
            tenfold(arguments.path, Path(folder))
        else:
            for shape in arguments.shape or SHAPES:
                short_sentences(shape, arguments.megabytes, Path(folder))


if __name__ == "__main__":
    main()
