"""What goes to and from another process."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from rerankner._errors import RerankNERError

_log = logging.getLogger("rerankner")


@dataclass
class Parcel:
    """Warnings and errors travel with the data, and so reach the user in order and as themselves."""

    contents: list[Any] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: RerankNERError | None = None

    @contextmanager
    def listening(self) -> Iterator[None]:
        handler = logging.Handler(logging.WARNING)
        handler.emit = lambda record: self.warnings.append(record.getMessage())  # type: ignore[method-assign]
        _log.addHandler(handler)
        try:
            yield
        except RerankNERError as error:
            self.error = error
        finally:
            _log.removeHandler(handler)

    def open(self) -> list[Any]:
        for warning in self.warnings:
            _log.warning("%s", warning)
        if self.error:
            raise self.error
        return self.contents
