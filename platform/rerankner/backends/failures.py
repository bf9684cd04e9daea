"""Turns the failures of disks and servers, which each library reports in its own way, into one message each."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from rerankner._errors import RerankNERError

_FULL = re.compile("No space left on device|disk is full|Disk quota exceeded")
_SERVICES = {"mlflow": "MLflow", "sqlalchemy": "MLflow's database", "boto3": "S3", "botocore": "S3"}
_RESUME = "Finished work is kept, and the same command goes on from it."


def redacted(text: object) -> str:
    """Without the user name and password that an address may hold."""
    return re.sub(r"(?<=://)[^/\s]*@", "", str(text))


def failed_service(error: BaseException | None) -> str | None:
    return next(filter(None, (_SERVICES.get(kind.__module__.partition(".")[0]) for kind in type(error).__mro__)), None)


@contextmanager
def explained(workspace: str) -> Iterator[None]:
    try:
        yield
    except RerankNERError:
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause:
            if _FULL.search(str(cause)):
                raise RerankNERError(
                    f"The disk is full, under the workspace {workspace} or the temporary folder. Make room, perhaps "
                    f"with `rerankner clean`. {_RESUME}"
                ) from None
            cause = cause.__cause__ or cause.__context__
        # Tune reaches S3 through pyarrow, which raises a plain OSError.
        if service := failed_service(error) or ("AWS Error" in str(error) and "S3"):
            first_line = redacted(error).strip().partition("\n")[0]
            raise RerankNERError(f"{service} failed: {first_line[:500].rstrip('.')}. {_RESUME}") from None
        raise
