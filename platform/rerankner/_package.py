"""This package's release and its own files, which a registered model and a submitted job each carry with them."""

import shutil
from pathlib import Path

__version__ = "0.1.0"  # a cluster that is sent the code has no metadata to ask

PACKAGE = Path(__file__).parent
# A wheel has `jobs` and `tune_spaces` inside the package, and a checkout at its root.
SHIPPED = PACKAGE / "_data" if (PACKAGE / "_data").is_dir() else PACKAGE.parents[1]


def copy_package(parent: Path) -> Path:
    """The code and the shipped search spaces, laid out as in a wheel."""
    copy = shutil.copytree(PACKAGE, parent / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__", "_data"))
    shutil.copytree(SHIPPED / "tune_spaces", copy / "_data" / "tune_spaces")
    return copy
