import boto3
import pytest
from botocore.exceptions import ClientError

from rerankner import InputError
from rerankner.backends import s3 as backend


@pytest.fixture
def s3(s3_server):
    return s3_server[0]


@pytest.fixture
def allowing(s3, monkeypatch):
    """The real server, through a client that is denied every other operation."""

    def allowing(*operations):
        def check(model, **_):
            if model.name not in operations:
                raise ClientError({"Error": {"Code": "AccessDenied"}}, model.name)

        client = boto3.Session().client("s3")
        client.meta.events.register("before-call.s3", check)
        monkeypatch.setattr(backend, "_client", lambda *_: client)

    return allowing


@pytest.mark.parametrize("operations", [["PutObject"], ["PutObject", "UploadPart"]])
def test_writing_needs_only_the_right_to_put_and_trying_it_changes_nothing(s3, allowing, operations):
    allowing(*operations)
    key = "-".join(operations)

    def sizes():
        return [each["Size"] for each in s3.list_objects_v2(Bucket="notes", Prefix=key).get("Contents", ())]

    for before in ([], [3]):
        with backend.uploading(f"s3://notes/{key}") as draft:
            assert sizes() == before
            draft.write_bytes(b"new")
    assert sizes() == [3]


def test_the_right_to_get_reads_one_object_and_is_refused_an_output_before_any_work(s3, allowing):
    s3.put_object(Bucket="notes", Key="one.txt", Body=b"Rash")
    allowing("GetObject", "HeadObject")
    with backend.downloaded("s3://notes/one.txt") as copy:
        assert copy.read_bytes() == b"Rash"
    with pytest.raises(InputError, match="AccessDenied"), backend.uploading("s3://notes/out"):
        pytest.fail("The work began.")
