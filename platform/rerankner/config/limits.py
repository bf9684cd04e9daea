"""Limits on settings. Each is far above real use, and keeps a slip from taking all the memory hours later."""

from typing import Annotated

from pydantic import Field

MAX_CONTEXT = 512
MAX_BEAMS = 1000
MAX_PASSES = 1000
MAX_CHOICES = 1000  # of one setting in a search space
MAX_FOLDS = 100
MAX_TRIALS = 10_000  # of a search for the base
MAX_GRID = 100_000
MAX_YAML = 1 << 20  # characters, with its aliases written out

Count = Annotated[int, Field(gt=0, le=10**9)]
Epochs = Annotated[int, Field(gt=0, le=10**6)]
