"""Times `rerankner data check`, as a whole command, on a JSON array of sentences and on ten times as much.

python benchmarks/reading.py benchmarks/corpora/genia/w2ner/train.json
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = Path(sys.executable).with_name("rerankner")


def seconds(path: Path, repeats: int) -> float:
    """The best of several runs."""
    times = []
    for _ in range(repeats):
        start = time.monotonic()
        subprocess.run([COMMAND, "data", "check", path, "--json"], check=True, capture_output=True)
        times.append(time.monotonic() - start)
    return min(times)


def main(path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        larger = Path(folder) / path.name
        larger.write_text(json.dumps(json.loads(path.read_bytes()) * 10))
        once, tenfold = seconds(path, 3), seconds(larger, 2)
    print(f"{once:.2f} s; ten times the data: {tenfold:.2f} s, {tenfold / once:.1f} times as long")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
