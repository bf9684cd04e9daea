"""Finds the code, which is above this folder in a checkout, and beside this file in a source distribution."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

IN_WHEEL = {
    "platform/rerankner": "rerankner",
    "jobs": "rerankner/_data/jobs",
    "tune_spaces": "rerankner/_data/tune_spaces",
}


class SharedCode(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        root = here if (here / "platform").is_dir() else here.parent
        for source, packed in IN_WHEEL.items():
            build_data["force_include"][str(root / source)] = packed if self.target_name == "wheel" else source
