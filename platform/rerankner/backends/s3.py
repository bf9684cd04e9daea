"""Files at s3:// addresses. Credentials, region and endpoint come from boto3's usual places."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from rerankner._errors import InputError, RerankNERError

_USERS_FAULTS = ("403", "404", "AccessDenied", "InvalidAccessKeyId", "NoSuchBucket", "SignatureDoesNotMatch")


def is_s3(location: str) -> bool:
    return location.startswith("s3://")


@contextmanager
def downloaded(address: str) -> Iterator[Path]:
    """A temporary copy of an object, or of the folder of objects that its key is the prefix of."""
    bucket, key = _split(address)
    folder = f"{key.rstrip('/')}/".lstrip("/")
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / (PurePosixPath(key).name or bucket)
        with _client(address) as client:
            pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key)
            keys = [entry["Key"] for page in pages for entry in page.get("Contents", ()) if entry["Key"][-1] != "/"]
            targets = {key: copy} if key in keys else {k: copy / k[len(folder) :] for k in keys if k.startswith(folder)}
            if not targets:
                raise InputError(f"There is nothing at {address}.")
            for each, target in targets.items():
                if ".." in PurePosixPath(each).parts or "//" in each or not target.is_relative_to(scratch):
                    raise InputError(f"{address} holds the key {each!r}, which cannot be a file's path. Rename it.")
                target.parent.mkdir(parents=True, exist_ok=True)
                client.download_file(bucket, each, str(target))
        yield copy


@contextmanager
def uploading(address: str) -> Iterator[Path]:
    """Yields a draft that becomes the object if the block succeeds. The bucket is tried before any work is done."""
    bucket, key = _split(address)
    if not key or key.endswith("/"):
        raise InputError(f"{address} is a folder. Give the name of a file in it.")
    with _client(address) as client:
        started = client.create_multipart_upload(Bucket=bucket, Key=key)  # needs the right to write, and shows nothing
        client.abort_multipart_upload(Bucket=bucket, Key=key, UploadId=started["UploadId"])
    with tempfile.TemporaryDirectory() as scratch:
        yield (draft := Path(scratch) / "draft")
        with _client(address) as client, draft.open("rb") as file:
            client.upload_fileobj(file, bucket, key)


def _split(address: str) -> tuple[str, str]:
    bucket, _, key = address.removeprefix("s3://").partition("/")
    return bucket, key


@contextmanager
def _client(address: str) -> Iterator[Any]:
    import boto3  # half a second, which local files need not pay
    from botocore import exceptions
    from botocore.config import Config

    try:
        yield boto3.Session().client("s3", config=Config(connect_timeout=10, retries={"mode": "standard"}))
    except exceptions.ClientError as error:
        kind = InputError if error.response["Error"].get("Code") in _USERS_FAULTS else RerankNERError
        raise kind(f"Cannot use {address}: {error}") from None
    except (exceptions.NoCredentialsError, exceptions.ParamValidationError, exceptions.ProfileNotFound) as error:
        raise InputError(
            f"Cannot use {address}: {str(error).splitlines()[-1].partition(': Bucket name')[0]}."
        ) from None
    except exceptions.BotoCoreError as error:
        raise RerankNERError(f"Cannot use {address}: {error}") from None
