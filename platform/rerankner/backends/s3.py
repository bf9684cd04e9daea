"""Files at s3:// addresses. Credentials, region and endpoint come from boto3's usual places."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from rerankner._errors import InputError, RerankNERError
from rerankner.backends.failures import redacted

_USERS_FAULTS = ("403", "404", "AccessDenied", "InvalidAccessKeyId", "NoSuchBucket", "SignatureDoesNotMatch")


class NothingThereError(InputError):
    pass


def is_s3(location: str) -> bool:
    return location.startswith("s3://")


@contextmanager
def downloaded(address: str) -> Iterator[Path]:
    """A temporary copy of an object, or of the folder of objects that its key is the prefix of."""
    bucket, key = split(address)
    folder = f"{key.rstrip('/')}/".lstrip("/")
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / (PurePosixPath(key).name or bucket)
        with connection(address, patient=False) as client:
            keys = [key]  # one object can be read without the right to list its bucket
            with unless(*["AccessDenied"] * (key != folder)):
                keys = [each for each in sizes(client, address) if not each.endswith("/")]
            targets = {key: copy} if key in keys else {k: copy / k[len(folder) :] for k in keys if k.startswith(folder)}
            if not targets:
                raise NothingThereError(f"There is nothing at {address}.")
            for each, target in targets.items():
                if ".." in PurePosixPath(each).parts or "//" in each or not target.is_relative_to(scratch):
                    raise InputError(f"{address} holds the key {each!r}, which cannot be a file's path. Rename it.")
                target.parent.mkdir(parents=True, exist_ok=True)
                client.download_file(bucket, each, str(target))
        yield copy


@contextmanager
def uploading(address: str) -> Iterator[Path]:
    """Yields a draft that becomes the object if the block succeeds. The bucket is tried before any work is done."""
    bucket, key = split(address)
    if not key or key.endswith("/"):
        raise InputError(f"{address} is a folder. Give the name of a file in it.")
    with connection(address, patient=False) as client:
        _check_writable(client, Bucket=bucket, Key=key)
    with tempfile.TemporaryDirectory() as scratch:
        yield (draft := Path(scratch) / "draft")
        with connection(address) as client, draft.open("rb") as file:
            client.upload_fileobj(file, bucket, key)


def _check_writable(client: Any, **place: str) -> None:
    """With requests that need only s3:PutObject, and that fail once they have been allowed, so nothing is stored."""
    with unless("NoSuchUpload", "InvalidArgument", "BadDigest", "PreconditionFailed"):
        with unless("AccessDenied"):  # SeaweedFS makes parts a right of their own
            client.upload_part(**place, UploadId="none", PartNumber=1, Body=b"")
            return
        client.put_object(**place, Body=b"", ContentMD5=f"{'A' * 22}==", IfNoneMatch="*")


def split(address: str) -> tuple[str, str]:
    bucket, _, key = address.removeprefix("s3://").partition("/")
    if "@" in bucket or ":" in bucket:
        raise InputError("An s3:// address takes no keys or port. Use AWS's usual credentials, and AWS_ENDPOINT_URL.")
    return bucket, key


def arguments_for(address: str) -> dict[str, str]:
    """An object, as boto3's calls name it."""
    bucket, key = split(address)
    return {"Bucket": bucket, "Key": key}


def sizes(client: Any, address: str) -> dict[str, int]:
    """By key, of every object whose address starts so."""
    bucket, prefix = split(address)
    pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
    return {each["Key"]: each["Size"] for page in pages for each in page.get("Contents", ())}


@contextmanager
def unless(*codes: str) -> Iterator[None]:
    """Leaves the block quietly if S3 answers with one of these errors."""
    from botocore.exceptions import ClientError

    try:
        yield
    except ClientError as error:
        if error.response["Error"].get("Code") not in codes:
            raise


@lru_cache(maxsize=4)
def _client(patient: bool, settings: tuple[tuple[str, str], ...]) -> Any:
    import boto3  # half a second, which local files need not pay
    from botocore.config import Config

    attempts = int(dict(settings).get("AWS_MAX_ATTEMPTS", 8)) if patient else 2
    retries = {"mode": "standard", "total_max_attempts": attempts}
    return boto3.Session().client(
        "s3", config=Config(connect_timeout=4, read_timeout=60 if patient else 15, retries=retries)
    )


@contextmanager
def connection(address: str, *, patient: bool = True) -> Iterator[Any]:
    """A patient client sits out about half a minute of a server's absence. The other is for checks."""
    from botocore import exceptions

    try:
        yield _client(patient, tuple(item for item in os.environ.items() if item[0].startswith("AWS_")))
    except exceptions.ClientError as error:
        kind = InputError if error.response["Error"].get("Code") in _USERS_FAULTS else RerankNERError
        raise kind(f"Cannot use {address}: {error}") from None
    except (exceptions.NoCredentialsError, exceptions.ParamValidationError, exceptions.ProfileNotFound) as error:
        raise InputError(
            f"Cannot use {address}: {str(error).splitlines()[-1].partition(': Bucket name')[0]}."
        ) from None
    except exceptions.BotoCoreError as error:
        # As with MLflow and Ray, a server that is not there before any work starts has been named wrongly.
        kind = RerankNERError if patient or not isinstance(error, exceptions.ConnectionError) else InputError
        raise kind(f"Cannot use {address}: {redacted(error)}") from None
