"""The light install in a fresh environment: its size, its answers, and its time to a first prediction.

    python benchmarks/light_install.py MODEL CORPUS

MODEL is a folder.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1].resolve()


def output(*command: object, cwd: Path | None = None) -> bytes:
    return subprocess.check_output([*map(str, command)], cwd=cwd)


def main(model: str, corpus: str) -> None:
    folder, corpus, full = Path(model).resolve(), str(Path(corpus).resolve()), (sys.executable, "-m", "rerankner")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        light, note, portable = scratch / "venv/bin/rerankner", scratch / "note.txt", scratch / "portable"
        output(sys.executable, "-m", "venv", scratch / "venv")
        output(light.with_name("pip"), "install", "--constraint", ROOT / "constraints.txt", ROOT / "light")
        output(*full, "models", "export", folder, portable, "--portable")
        print(output("du", "--summarize", "--block-size=MB", "venv", "portable", cwd=scratch).decode(), end="")
        ours, int8 = (
            output(light, "predict", portable, corpus),
            output(*full, "predict", folder, corpus, "--runtime=int8"),
        )
        print(f"The same bytes as --runtime int8, for {len(ours.splitlines())} documents: {ours == int8}")

        note.write_text("Pain in the left arm and leg.")
        commands = {
            "torch": (*full, "predict", folder, note),
            "--runtime int8": (*full, "predict", folder, note, "--runtime=int8"),
            "portable, in the light install": (light, "predict", portable, note),
            "--help": (*full, "--help"),
        }
        times: dict[str, list[float]] = {name: [] for name in commands}
        for name, command in [*commands.items()] * 3:
            began = time.monotonic()
            output(*command, cwd=scratch)
            times[name].append(time.monotonic() - began)
    for name, each in times.items():
        print(f"{name}: {statistics.median(each):.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
