"""The light install in a fresh environment: its size, its answers, and its time to a first prediction.

    python benchmarks/light_install.py MODEL CORPUS

MODEL is a folder. The time is compared with the first release's, on the same network without its scorer.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from rerankner.tasks.decoding import Decoder

from rerankner.model.trained import TrainedModel

ROOT, RELEASE = Path(__file__).parents[1].resolve(), "c19346f"


def output(*command: object, cwd: Path | None = None) -> bytes:
    return subprocess.check_output([*map(str, command)], cwd=cwd)


def as_released(folder: Path, scratch: Path) -> None:
    subprocess.run(["tar", "-x", "-C", scratch], input=output("git", "archive", RELEASE, cwd=ROOT), check=True)
    output(sys.executable, "-m", "compileall", "-q", scratch / "platform")
    model = TrainedModel.load(folder)
    model.network.scorer = None
    replace(model, task=replace(model.task, gaps=True, familiar=None), decoder=Decoder()).save(scratch / "released")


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

        as_released(folder, scratch)
        note.write_text("Pain in the left arm and leg.")
        commands = {
            "the first release": ("env", f"PYTHONPATH={scratch / 'platform'}", *full, "predict", "./released", note),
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
