"""Real servers on loopback: ours, and MLflow's."""

import base64
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

import rerankner
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Workspace


def call(address, path, body=None, **headers):
    if not isinstance(body, bytes | type(None)) and not hasattr(body, "__next__"):
        body = json.dumps(body)
    with closing(http.client.HTTPConnection(address.removeprefix("http://"), timeout=120)) as connection:
        connection.request(
            "GET" if body is None else "POST", path, body, {"Content-Type": "application/json", **headers}
        )
        response = connection.getresponse()
        return response.status, json.loads(response.read()), response.headers


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def server(serve, three_versions, tmp_path_factory):
    workspace = shutil.copytree(three_versions, tmp_path_factory.mktemp("served") / "workspace")
    options = (
        "--workspace",
        workspace,
        "--poll",
        0.1,
        "--max-bytes",
        200_000,
        "--max-documents",
        50,
        "--max-queue",
        16,
        "--runtime=int8",
        "--workers=2",
    )
    with serve("notes", *options) as (address, process):
        yield address, workspace, process


def test_it_answers_as_the_library_does_and_listens_on_loopback(server):
    address, workspace, process = server
    documents = [{"id": 7, "text": "👩‍⚕️ Knee pain", "ward": [None], "mentions": "stale"}, "Rash"]
    status, answer, _ = call(address, "/predict", {"documents": documents, "nbest": 2, "threshold": 0.1})
    expected = rerankner.load("notes", workspace=workspace, runtime="int8").predict(
        [documents[0]["text"], "Rash"], threshold=0.1
    )
    assert (status, answer["model"]) == (200, "notes/1")
    assert {key: answer["documents"][0][key] for key in ("id", "ward")} == {"id": 7, "ward": [None]}
    assert [[m["text"] for m in d["mentions"]] for d in answer["documents"]] == [
        [m.text for m in d.mentions] for d in expected
    ]
    assert expected[0].mentions
    assert len(answer["documents"][1]["rerankner"]["readings"]) == 2
    assert call(address, "/health")[1]["limits"] == {
        "max_bytes": 200_000,
        "max_documents": 50,
        "max_selection_bytes": 64 << 20,
        "max_queue": 16,
        "max_queue_characters": 8_000_000,
    }
    assert {c.laddr.ip for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("body", "status", "detail"),
    [
        (b"", 400, "Invalid JSON"),
        (b'{"documents": [', 400, "Invalid JSON: EOF"),
        (b'{"documents": ["\xff"]}', 400, "Invalid JSON"),
        (b'{"documents": ["\\ud83d"]}', 400, "Invalid JSON"),
        (b"[" * 100_000, 400, "recursion"),
        (["text"], 422, "The body: Input should be an object"),
        ({}, 422, "documents: Field required"),
        ({"document": []}, 422, "Did you mean 'documents'?"),
        ({"documents": "text"}, 422, "documents: Input should be a valid array"),
        ({"documents": ["a", 5]}, 422, "documents[1]: expected an object or a string"),
        ({"documents": [{"text": 5}]}, 422, "documents[0]: 'text' must be a string"),
        ({"documents": [{"text": "a", "tokens": [[0, 9]]}]}, 422, "'tokens' must be in order"),
        ({"documents": [], "threshold": "0.5"}, 422, "threshold"),
        ({"documents": [], "threshold": float("nan")}, 422, "threshold"),
        ({"documents": [], "nbest": 4}, 422, "from 1 to 3"),
        ({"documents": [""] * 51}, 413, "the limit is 50"),
        (b" " * 20_000_000, 413, "200000 bytes"),
        ({"documents": [{"text": "a", "tasks": "x" * 200_000}]}, 413, "raise --max-bytes"),
        (b'{"tasks": [' + b" " * (64 << 20), 413, "raise --max-selection-bytes"),
        (iter([b" " * 150_000] * 2), 413, "200000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_why(server, body, status, detail):
    found, answer, _ = call(server[0], "/predict", body)
    assert found == status
    assert detail in answer["detail"]


CONFIGURATION = '<View><Labels name="l" toName="t"><Label value="{}"/></Labels><Text name="t" value="$body"/></View>'


def test_it_is_a_label_studio_backend(server):
    [found] = call(server[0], "/predict", {"documents": ["Knee pain"]})[1]["documents"]
    [mention], tasks = found["mentions"], [{"id": 1, "data": {"body": "Knee pain"}}]
    configuration, without = (
        CONFIGURATION.format(each) for each in (mention["label"], *{"A1", "B1"} - {mention["label"]})
    )
    assert call(server[0], "/setup", {"schema": configuration})[1] == {"model_version": "notes/1"}
    [answer] = call(server[0], "/predict", {"tasks": tasks, "label_config": configuration})[1]["results"]
    [region] = answer["result"]
    assert (answer["model_version"], region["from_name"], region["to_name"]) == ("notes/1", "l", "t")
    assert (region["value"]["text"], region["score"]) == (mention["text"], mention["confidence"])
    assert call(server[0], "/predict", {"tasks": tasks, "label_config": without})[1]["results"][0]["result"] == []
    for path, body, detail in (
        ("/setup", {"schema": CONFIGURATION.format("X")}, "none of the model's labels: A1, B1"),
        ("/setup", {"schema": "<View/>"}, "no <Labels>"),
        ("/setup", {"schema": "<View"}, "The labelling configuration"),
        ("/predict", {"tasks": tasks}, "tasks[0]: the 'text' of its data must be a string"),
    ):
        status, answer, _ = call(server[0], path, body)
        assert (status, detail in answer["detail"]) == (422, True)


def test_label_studio_s_selection_is_not_held_to_the_limits_of_a_request(server):
    tasks = [{"data": {"text": "Rash" * (number % 2)}, "annotations": ["x" * 2000]} for number in range(300)]
    results = call(server[0], "/predict", {"project": "1", "tasks": tasks})[1]["results"]
    assert [bool(each["result"]) for each in results] == [False, True] * 150


def test_a_page_elsewhere_cannot_borrow_the_loopback_address(server):
    statuses = [call(server[0], "/predict", {"documents": []}, Host=host)[0] for host in ("a.example", "localhost:1")]
    assert statuses == [403, 200]


def test_a_full_queue_answers_429_and_serves_all_that_it_took(server):
    body = {"documents": ["knee pain " * 40] * 10}
    with ThreadPoolExecutor(48) as pool:
        answers = list(pool.map(lambda _: call(server[0], "/predict", body), range(48)))
    assert {(status, headers["Retry-After"]) for status, _, headers in answers} == {(200, None), (429, "1")}
    assert all(len(answer["documents"]) == 10 for status, answer, _ in answers if status == 200)


def metrics(address):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{address}/metrics") as response:
        text = response.read().decode()
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {" ".join([sample.name, *sample.labels.values()]): sample.value for sample in samples}


def half_sent(address, body, length):
    host, port = address.removeprefix("http://").split(":")
    connection = socket.create_connection((host, int(port)))
    connection.sendall(f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n{body}".encode())
    return connection


def test_a_client_that_has_gone_stops_costing_time_and_the_metrics_hold_no_text(server):
    address, body = server[0], json.dumps({"documents": ["Secret pain. " * 15_000]})
    before = metrics(address)
    with half_sent(address, body, len(body)):
        wait_until(lambda: metrics(address)["rerankner_sentences_total"] > before["rerankner_sentences_total"])
        assert call(address, "/predict", {"documents": ["Secret"]})[0] == 200
        assert metrics(address)["rerankner_queue_characters"] == 13 * 15_000
    wait_until(lambda: not metrics(address)["rerankner_queue_requests"])
    grown = {name: value - before.get(name, 0) for name, value in metrics(address).items()}
    assert grown["rerankner_sentences_total"] < 15_000
    counted = ("requests_total 499", "requests_total 200", "request_seconds_count", "documents_total")
    assert [grown[f"rerankner_{name}"] for name in counted] == [1, 1, 1, 1]
    assert ("rerankner_model_info notes/1 int8" in grown, "Secret" in str(grown)) == (True, False)


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit")
def test_stalled_clients_make_way_and_are_dropped_without_a_word(serve, portable_model):
    large = json.dumps({"documents": [{"text": "Rash", "scan": "x" * 900_000}]})
    head = "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n".format
    script, description = (
        f"GET /{path} HTTP/1.1\r\nHost: localhost\r\n\r\n"
        for path in ("static-offline-docs/swagger-ui-bundle.js", "openapi.json")
    )
    others = [head(10**6) + large, head(len(large)) + large, script, description * 50]
    limited = {"wrapper": ["prlimit", "--nofile=200"]}
    with serve(portable_model, "--client-timeout", 2, **limited) as (address, process), ExitStack() as stack:

        def stall(opening):
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)  # or the kernel would take any answer
            connection.connect(("127.0.0.1", int(address.rpartition(":")[2])))
            connection.sendall(opening.encode())
            return connection

        def has_no_clients():
            for connection in dripping:
                with suppress(OSError):
                    connection.send(b"x")
            return psutil.Process(process.pid).num_fds() <= files

        assert call(address, "/health")[0] == 200
        files = psutil.Process(process.pid).num_fds()
        for opening in ["", "POST /pre", head(99) + "{"] * 70 + others:
            stall(opening)
        dripping, half = [stall("GET /"), stall(head(10**6))], stall(head(99))
        assert call(address, "/predict", large.encode())[1]["documents"][0]["scan"] == "x" * 900_000
        wait_until(has_no_clients)
        assert half.recv(12) == b"HTTP/1.1 408"
        process.terminate()
        assert process.stderr.read().splitlines()[1:] == []


def test_stopping_has_a_deadline(serve, portable_model):
    with serve(portable_model, "--stop-timeout", 1) as (address, process), half_sent(address, "{", 99) as connection:
        assert call(address, "/health")[0] == 200  # by now the server has taken the earlier request
        process.terminate()
        assert (process.wait(60), connection.recv(12)) == (130, b"HTTP/1.1 503")
        assert "Traceback" not in process.stderr.read()


def test_sixteen_clients_lose_nothing_through_a_promotion_and_a_rollback(server, cli):
    address, workspace, _ = server
    done, models = threading.Event(), []

    def client(number):
        sent = 0
        while sent < 63 or not done.is_set():
            documents = [{"id": f"{number}.{sent}.{i}", "text": f"c{number} r{sent} d{i}"} for i in range(1 + sent % 3)]
            status, answer, _ = call(address, "/predict", {"documents": documents})
            assert status == 200
            for given, found in zip(documents, answer["documents"], strict=True):
                assert (found["id"], found["text"]) == (given["id"], given["text"])
                assert found["mentions"][0]["text"] in given["text"]
                assert found["mentions"][0]["label"][1] == answer["model"][-1]
            models.append(answer["model"])
            sent += 1

    with ThreadPoolExecutor(16) as pool:
        clients = [pool.submit(client, number) for number in range(16)]
        try:
            for move, model in (("promote", "notes/3"), ("rollback", "notes/1")):
                assert cli("models", move, "notes", "--workspace", workspace).exit_code == 0
                wait_until(lambda model=model: models[-1:] == [model] or any(c.done() for c in clients))
        finally:
            done.set()
    assert [c.exception() for c in clients] == [None] * 16
    assert len(models) >= 1000
    assert set(models) == {"notes/1", "notes/3"}


def test_a_champion_that_does_not_load_leaves_the_old_one_serving(server):
    address, workspace, process = server
    client = Tracker(Workspace.at(workspace)).client
    shutil.rmtree(workspace / "mlflow/artifacts" / client.get_model_version("notes", "2").run_id)
    client.set_registered_model_alias("notes", "champion", "2")
    assert "notes/1 stays in service" in next(line for line in process.stderr if "Cannot follow" in line)
    assert call(address, "/predict", {"documents": ["Rash"]})[1]["model"] == "notes/1"


def test_a_token_guards_prediction_and_sigterm_lets_a_request_finish(serve, eager_model):
    with serve(eager_model, env={"RERANKNER_TOKEN": "s3cret"}) as (address, process):
        tried = ({}, {"Authorization": "Bearer s3creé"}, {"Authorization": "Basic s3cret"})
        paths = ("/predict", "/draw", "/setup", "/webhook")
        assert [call(address, path, b"{", **h)[0] for path in paths for h in tried] == [401] * 12
        basic = (f"Basic {base64.b64encode(each).decode()}" for each in (b"any:s3cret", b"s3cret:", b"any:s3cre"))
        assert [call(address, "/webhook", {}, Authorization=each)[0] for each in basic] == [200, 401, 401]
        assert call(address, "/health")[0] == 200

        def slow_body():
            yield b'{"documents": '
            assert call(address, "/health")[0] == 200  # by now the server has taken the earlier request
            process.terminate()
            time.sleep(1)
            yield b'["Rash"]}'

        assert call(address, "/predict", slow_body(), Authorization="Bearer s3cret", Host="a.example")[0] == 200
        assert process.wait(60) == 130
        assert "Traceback" not in process.stderr.read()


def test_it_will_not_start_open_to_the_network_or_on_a_taken_port(cli, eager_model, server, monkeypatch):
    monkeypatch.setattr("rerankner.predict.server.serving.try_folder", lambda *_, **__: pytest.fail("It started."))
    assert "Cannot listen" in str(cli("serve", eager_model, "--port", server[0].rpartition(":")[2]).exception)
    monkeypatch.setattr("rerankner.predict.server.serving._bound", lambda *_: pytest.fail("It took the address."))
    for host in ("0.0.0.0", "::", "", "notes.example"):
        assert "needs a token" in str(cli("serve", eager_model, "--host", host).exception)


def test_mlflow_serves_the_registered_model_too_with_its_own_code_and_no_pickle(
    workspace, environment, free_port, write
):
    port, folder = free_port(), Path(sys.executable).parent
    in_the_way = write({"site/rerankner/__init__.py": "raise ImportError('This is not the code of the model.')"})
    variables = {
        **environment,
        "PATH": f"{folder}{os.pathsep}{environment['PATH']}",
        "MLFLOW_TRACKING_URI": Tracker(Workspace.at(workspace)).uri,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false",
        "PYTHONPATH": str(in_the_way / "site"),
    }
    command = ["mlflow", "models", "serve", "-m", "models:/notes@champion", "--env-manager", "local", "-p", str(port)]
    process = subprocess.Popen([*command, "--host", "127.0.0.1"], env=variables, cwd=workspace, start_new_session=True)
    answers = []

    def answered():
        assert process.poll() is None
        with suppress(ConnectionError):
            answers.append(
                call(f"127.0.0.1:{port}", "/invocations", {"dataframe_records": [{"text": "Knee pain"}, {"text": ""}]})
            )
        return answers

    try:
        wait_until(answered)
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait()
    first, second = answers[0][1]["predictions"]
    [expected] = rerankner.load("notes", workspace=workspace).predict(["Knee pain"])
    assert [(m["label"], m["text"]) for m in first["mentions"]] == [(m.label, m.text) for m in expected.mentions]
    assert expected.mentions
    assert second == {"text": "", "mentions": []}


def test_given_terms_overrule_the_model(serve, portable_model, write):
    terms = write({"terms.csv": "text,label,id\nXarelto,A,D1\n"}) / "terms.csv"
    with serve(portable_model, "--terms", terms) as (address, _):
        [document] = call(address, "/predict", {"documents": ["xarelto"], "flat": True})[1]["documents"]
    assert [(mention["label"], mention["concepts"]) for mention in document["mentions"]] == [("A", ["D1"])]
