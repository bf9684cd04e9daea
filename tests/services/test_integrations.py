"""A real Label Studio and a real spaCy, each in an environment of its own. `make test-integrations` runs these."""

import json
import os
import subprocess
import time
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import rerankner
from rerankner.model.export import export

TOOLS, TOKEN, PORT = Path(__file__).parents[2] / ".tools", "a-token", 8080
CONFIGURATION = """<View>
  <Relations><Relation value="same mention"/></Relations>
  <Labels name="label" toName="text"><Label value="Drug"/><Label value="Sign"/><Label value="Part"/></Labels>
  <Text name="text" value="$text"/>
</View>"""
TEXTS = [
    "hip and knee pain after aspirin today .",
    "😀 my neck is better\r\non naproxen .",
    "aspirin caused hip pain ?",
]

# Import merely logs a prediction that does not fit the project.
VALIDATE = """
import json, sys
from label_studio_sdk.label_interface import LabelInterface

configuration, predictions = json.load(sys.stdin)
print(json.dumps([LabelInterface(configuration).validate_prediction(each, return_errors=True) for each in predictions]))
"""
PIPE = """
import json, sys
import spacy
from spacy.tokens import DocBin

nlp = spacy.blank("en")
nlp.add_pipe("rerankner", config={"model": sys.argv[1]})
nlp.to_disk(sys.argv[2])
nlp = spacy.load(sys.argv[2])
docs = DocBin().from_bytes(DocBin(docs=nlp.pipe(json.load(sys.stdin))).to_bytes()).get_docs(nlp.vocab)
described = lambda spans: [[span.label_, span._.fragments, span._.confidence] for span in spans]
print(json.dumps([[described(doc.spans["sc"]), described(doc.ents)] for doc in docs]))
"""


def run_in(tool, program, given, *arguments):
    command = [TOOLS / tool / "bin/python", "-c", program, *arguments]
    done = subprocess.run(command, input=json.dumps(given), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def call(path, body=None):
    headers = {"Authorization": f"Token {TOKEN}", "Content-Type": "application/json"}
    request = Request(f"http://127.0.0.1:{PORT}/api/{path}", body and json.dumps(body).encode(), headers)
    with build_opener(ProxyHandler({})).open(request) as answer:
        return json.load(answer)


@pytest.fixture(scope="module")
def model(write_job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    job = write_job(folder, train={"epochs": 12}, calibrate={"trials": 0})
    [result] = rerankner.run(job, workspace=folder / "workspace", quiet=True).jobs
    export(result.model, folder / "model", folder / "workspace", portable=True)
    return folder / "model"


@pytest.fixture
def label_studio(tmp_path):
    command = [TOOLS / "label-studio/bin/label-studio", "start", "--internal-host", "127.0.0.1", "--port", str(PORT)]
    command += ["--no-browser", "--data-dir", tmp_path / "data", "--enable-legacy-api-token", "--user-token", TOKEN]
    command += ["--username", "someone@example.org", "--password", "not-a-secret"]
    off = ("COLLECT_ANALYTICS", "LATEST_VERSION_CHECK", "ML_BLOCK_LOCAL_IP", "SSRF_PROTECTION_ENABLED")
    variables = dict.fromkeys(off, "false") | {"SENTRY_DSN": "", "FRONTEND_SENTRY_DSN": "", "HOME": str(tmp_path)}
    with (tmp_path / "log").open("w") as log:
        server = subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 600
        while True:
            try:
                call("projects/")
                break
            except URLError:
                if server.poll() is not None or time.monotonic() > deadline:
                    pytest.fail((tmp_path / "log").read_text())
                time.sleep(1)
        yield
    finally:
        server.kill()


def test_label_studio_imports_suggestions_asks_the_server_and_exports_what_trains(
    label_studio, model, command, write_job, easy, tmp_path
):
    (tmp_path / "pool.jsonl").write_text("\n".join(json.dumps({"id": f"n{n}", "text": t}) for n, t in enumerate(TEXTS)))
    chosen = rerankner.suggest(model, tmp_path / "pool.jsonl", count=3, output=tmp_path / "next.json", quiet=True)
    assert any(len(mention.spans) > 1 for document in chosen for mention in document.mentions)
    project = call("projects/", {"title": "notes", "label_config": CONFIGURATION})["id"]
    imported = call(f"projects/{project}/import", json.loads((tmp_path / "next.json").read_text()))
    assert (imported["task_count"], imported["prediction_count"]) == (3, 3)

    server = command("serve", model, "--port", 0, env={"RERANKNER_TOKEN": "secret"})
    try:
        access = {"auth_method": "BASIC_AUTH", "basic_auth_user": "any", "basic_auth_pass": "secret"}
        backend = call("ml/", {"project": project, "url": server.stdout.readline().strip(), **access})
        assert backend["state"] == "CO", backend  # connected
        call(f"dm/actions?id=retrieve_tasks_predictions&project={project}", {"selectedItems": {"all": True}})
    finally:
        server.kill()
    predictions = call(f"predictions/?project={project}")
    assert not any(run_in("label-studio", VALIDATE, [CONFIGURATION, predictions]))
    served = [each for each in predictions if each["model_version"] != "rerankner"]
    assert (len(predictions), len(served)) == (6, 3)

    for prediction in served:  # as when someone accepts it
        call(f"tasks/{prediction['task']}/annotations/", {"result": prediction["result"]})
    (exported := tmp_path / "export.json").write_text(json.dumps(call(f"projects/{project}/export?exportType=JSON")))
    assert rerankner.evaluate(model, data=exported, quiet=True).models[0]["f1"] == 1
    assert {(each.id, each.text) for each in rerankner.read(exported)} == {(each.id, each.text) for each in chosen}
    job = write_job(tmp_path / "job", data={"train": [str(exported), "train.jsonl"]}, calibrate={"trials": 0})
    assert rerankner.run(job, workspace=tmp_path / "workspace", quiet=True).jobs[0].dev["base"]["f1"] > 0


def test_spacy_runs_the_pipe_and_keeps_fragments_and_confidence(model, tmp_path):
    found = run_in("spacy", PIPE, [*TEXTS, ""], model, tmp_path / "pipeline")
    for document, (spans, entities) in zip(rerankner.load(model).predict([*TEXTS, ""]), found, strict=True):
        assert spans == [[m.label, [*map(list, m.spans)], pytest.approx(m.confidence)] for m in document.mentions]
        assert bool(entities) == bool(spans)
        assert all(each in spans and len(each[1]) == 1 for each in entities)
    assert any(len(fragments) > 1 for spans, _ in found for _, fragments, _ in spans)
