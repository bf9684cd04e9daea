import shutil
import signal
from contextlib import contextmanager
from itertools import count

import pytest
from sqlalchemy import Engine, event

from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Workspace


@contextmanager
def ctrl_c_after(statements):
    done = count(1)

    def interrupt(*_):
        if next(done) == statements:
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    event.listen(Engine, "after_cursor_execute", interrupt)
    try:
        yield
    finally:
        event.remove(Engine, "after_cursor_execute", interrupt)
        signal.signal(signal.SIGINT, before)


def test_ctrl_c_in_any_query_ends_the_run_as_killed(tmp_path):
    tracker = Tracker(Workspace.at(tmp_path))

    def interrupt(run, statements):
        with run, ctrl_c_after(statements):
            while True:
                tracker.client.get_run(run.id)
                run.set_tags(note="a")

    for statements in range(1, 25):
        with tracker.job("data", "job", str(statements), {}) as run, pytest.raises(KeyboardInterrupt):
            interrupt(run, statements)
        assert tracker.client.get_run(run.id).info.status == "KILLED"


def test_a_workspace_that_is_deleted_starts_afresh_in_the_same_process(tmp_path):
    for name in ("first", "second"):
        client = Tracker(Workspace.at(tmp_path / "workspace")).client
        client.create_experiment(name)
        client.create_registered_model(name)
        assert {each.name for each in client.search_experiments()} == {"Default", name}
        assert [each.name for each in client.search_registered_models()] == [name]
        shutil.rmtree(tmp_path / "workspace")
