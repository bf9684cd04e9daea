"""What a caller can tell the readers."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    format: str | None = None  # None detects it from the content
    annotated: bool = True  # False where the mentions are not needed, and may be missing
    text_field: str = "text"
    word_column: int | None = None  # columns count from 1
    tag_columns: tuple[int, ...] | None = None
