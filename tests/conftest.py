"""Tiny backbones with real tokenizers, built on the spot so that no test needs a network."""

import gc
import json
import os
import random
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "RERANKNER_WORKSPACE", "RERANKNER_DATA", "RERANKNER_TOKEN"):
    os.environ.pop(name, None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of a hundred processes would compile the package
os.environ.update(HF_HUB_OFFLINE="1", MLFLOW_DISABLE_TELEMETRY="true", OMP_NUM_THREADS="1")
# boto3 must find no real account, and never ask the metadata service for one.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)
os.environ["XDG_CACHE_HOME"] = tempfile.gettempdir() + f"/rerankner-tests-{os.getuid()}"
gc.set_threshold(100_000)  # as the command does

import boto3
import hypothesis
import psutil
import pytest
import torch
import transformers
import yaml
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from mlflow.store.db import utils as mlflow_tables
from tokenizers import BertWordPieceTokenizer, ByteLevelBPETokenizer
from typer.testing import CliRunner

from rerankner._settings import Strict
from rerankner.backends.mlflow.registry import Registry
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Workspace, trained_on_file
from rerankner.cli.main import app
from rerankner.corpus import seen_text
from rerankner.corpus.document import Document, Relation, TokenisedSentence, document_of_words, mention_in
from rerankner.corpus.formats.jsonl import to_line
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.read import read_corpus, read_source
from rerankner.corpus.reading.source import Notes, Source
from rerankner.model.export import export
from rerankner.model.runtimes import add_graphs
from rerankner.model.trained import NETWORKS, TrainedModel
from rerankner.network.modules.backbone import find_backbone, load_backbone
from rerankner.reports.effects import TrialGain
from rerankner.reports.study import Analysis, Seed, Study
from rerankner.tasks.entities.task import NerTask

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")

KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "not-a-secret", "AWS_DEFAULT_REGION": "us-east-1"}
SAMPLE = Path(__file__).parents[1] / "jobs" / "sample"

SLOWEST = [
    "e2e/test_run.py",
    "e2e/test_loopback.py",
    "pipeline/test_running.py",
    "pipeline/test_paper_way.py",
    "e2e/test_serve.py",
    "pipeline/test_search.py",
    "e2e/test_bulk.py",
    "e2e/test_machine.py",
    "stored/test_stored.py",
    "backends/test_ray.py",
    "e2e/test_pages.py",
    "e2e/test_wheel.py",
]


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that the processes finish together."""
    ranks = {Path(__file__).parent / name: rank for rank, name in enumerate(SLOWEST)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


@pytest.fixture(scope="session", autouse=True)
def _imports_are_not_garbage():
    """Each search collects garbage, and would take most of a second to look through the libraries."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="session", autouse=True)
def _migrate_once():
    """MLflow takes seconds to migrate an empty database to its schema. Later ones in this process copy the first."""

    def initialise(engine, migrate=mlflow_tables._initialize_tables):
        with closing(engine.raw_connection()) as connection:
            database = connection.driver_connection
            if not isinstance(database, sqlite3.Connection) or has_tables(database):
                migrate(engine)
            elif has_tables(first):
                first.backup(database)
            else:
                migrate(engine)
                database.backup(first)

    def has_tables(database):
        return bool(database.execute("SELECT name FROM sqlite_master").fetchall())

    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as first, pytest.MonkeyPatch.context() as patch:
        patch.setattr(mlflow_tables, "_initialize_tables", initialise)
        yield


@pytest.fixture(scope="session")
def sample():
    """The sample corpus's documents, by split."""
    return {
        s: read_corpus(str(SAMPLE / f"{s}.jsonl"), ReadOptions(), Notes()).documents for s in ("train", "dev", "test")
    }


@pytest.fixture(scope="session")
def backbones(tmp_path_factory, sample):
    """Folders by model type. The tokenizers' vocabularies are fixed by the sample corpus."""
    words = BertWordPieceTokenizer().pre_tokenizer.pre_tokenize_str(" ".join(d.text for d in sample["train"]).lower())
    letters = [prefix + letter for prefix in ("", "##") for letter in "abcdefghijklmnopqrstuvwxyz0123456789"]
    pieces = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(word for word, _ in words)])
    wordpiece = transformers.BertTokenizer(vocab={piece: id for id, piece in enumerate(pieces)})
    learner = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    learner.train_from_iterator([d.text for d in sample["train"]], 900, special_tokens=special, show_progress=False)
    learnt = json.loads(learner.to_str())["model"]
    bpe = transformers.RobertaTokenizer(vocab=learnt["vocab"], merges=[tuple(pair) for pair in learnt["merges"]])

    encoder = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    halves = {
        f"{half}_{name}": size
        for half in ("encoder", "decoder")
        for name, size in (("layers", 2), ("attention_heads", 2), ("ffn_dim", 64))
    }
    models = {
        "bert": (wordpiece, {**encoder, "max_position_embeddings": 64}),
        "roberta": (bpe, {**encoder, "max_position_embeddings": 66}),
        "bart": (bpe, {**halves, "d_model": 32, "max_position_embeddings": 64, "init_std": 0.2}),
        "t5": (bpe, {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 1, "num_heads": 2}),
    }
    root = tmp_path_factory.mktemp("backbones")
    for kind, (tokenizer, sizes) in models.items():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **sizes)
        transformers.AutoModel.from_config(config).save_pretrained(root / kind)
        tokenizer.save_pretrained(root / kind)
    return {kind: root / kind for kind in models}


@pytest.fixture(scope="session")
def make_network(backbones):
    def make(network="small", backbone=None, labels=("A", "B")):
        folder = backbones[backbone or {"small": "bert", "bart": "bart"}[network]]
        torch.manual_seed(0)
        return NETWORKS[network](*load_backbone(find_backbone(str(folder))), labels).eval()

    return make


@pytest.fixture(scope="session")
def make_eager():
    """Has an untrained network find mentions in any text."""

    def make(network):
        with torch.no_grad():
            network.offset_bias.bias[13] += 30  # it takes the word after the last one, up to the sentence's end
        return network

    return make


@pytest.fixture(scope="session")
def eager_model(make_network, make_eager, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    TrainedModel(make_eager(make_network()), NerTask(["A", "B"]), beams=3).save(folder)
    add_graphs(folder)
    return folder


@pytest.fixture(scope="session")
def portable_model(eager_model, tmp_path_factory):
    export(eager_model, folder := tmp_path_factory.mktemp("portable"), None, portable=True)
    return folder


@pytest.fixture(scope="session")
def register():
    """Adds a model to a workspace as notes/N, trained on "Known to version N. Yes." """

    def register(model, workspace, number, **tags):
        tracker = Tracker(Workspace.at(workspace))
        with tempfile.TemporaryDirectory() as folder, tracker.job("notes", number, number, {}) as run:
            model.save(Path(folder))
            digests = seen_text.digests([Document(text=f"Known to version {number}. Yes.")])
            tracker.workspace.storage.write(trained_on_file(run.id), "\n".join(digests).encode())
            registry, tags = Registry(tracker), {"arm": "base", "seed": "0", "dev_f1": f"0.{number}"} | tags
            registry.nominate("notes", registry.register("notes", Path(folder), run, tags)[0])

    return register


@pytest.fixture(scope="session")
def three_versions(eager_model, register, tmp_path_factory):
    """A workspace, to be copied, in which notes/N calls its mentions AN or BN. 1 is champion, and 3 challenger."""
    workspace, model = tmp_path_factory.mktemp("registry") / "workspace", TrainedModel.load(eager_model)
    for number in "123":
        model.task, int8 = NerTask([f"A{number}", f"B{number}"]), "0.494" if number == "2" else "0.496"
        register(model, workspace, number, dev_f1_with_torch="0.5", dev_f1_with_int8=int8)
    return workspace


@pytest.fixture
def workspace(three_versions, tmp_path):
    return shutil.copytree(three_versions, tmp_path / "workspace")


@pytest.fixture(scope="session")
def free_port():
    def free_port():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return probe.getsockname()[1]

    return free_port


@pytest.fixture(scope="module")
def s3_server(tmp_path_factory, free_port):
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's `weed` on the PATH")
    folder = tmp_path_factory.mktemp("s3")
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    command = ["weed", "server", "-dir=.", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=16", "-volume.max=50", "-volume.minFreeSpace=0"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    variables = {**KEYS, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}"}
    with pytest.MonkeyPatch.context() as patch, (folder / "log").open("w") as log:
        for name, value in variables.items():
            patch.setenv(name, value)
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            client = boto3.Session().client("s3", config=Config(retries={"max_attempts": 0}))
            deadline = time.monotonic() + 120
            while True:
                with suppress(BotoCoreError, ClientError):
                    client.create_bucket(Bucket="notes")
                    break
                assert server.poll() is None, (folder / "log").read_text()
                assert time.monotonic() < deadline
                time.sleep(0.2)
            listening = {c.laddr.ip for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"}
            assert listening == {"127.0.0.1"}
            yield client, variables
        finally:
            server.kill()
            server.wait()


@pytest.fixture(scope="module")
def shared_ray():
    """One Ray for all of a file's jobs, which otherwise each start their own."""
    with Ray() as ray:
        ray.start(2)
        yield


@pytest.fixture(params=sorted(NETWORKS))
def network(request, make_network):
    return make_network(request.param)


@pytest.fixture(scope="session")
def easy():
    """Different sentences of a few patterns, which a tiny model learns in seconds. Each document is one."""
    drugs = ["naproxen", "ibuprofen", "methotrexate", "erythromycin", "aspirin", "metformin"]
    parts = ["hip", "knee", "back", "neck", "stomach", "shoulder", "chest", "muscle"]
    found = []
    for drug in drugs:
        for one in parts:
            found.append((f"{drug} caused {one} pain .", [([0], "Drug"), ([2, 3], "Sign"), ([2], "Part")]))
            found.append((f"my {one} is better on {drug} .", [([1], "Part"), ([5], "Drug")]))
            found += [
                (f"{one} and {other} pain after {drug} .", [([0, 3], "Sign"), ([2, 3], "Sign"), ([5], "Drug")])
                for other in parts[:3]
                if other != one
            ]
    random.Random(0).shuffle(found)
    documents = [document_of_words([TokenisedSentence(text.split(), mentions)], None) for text, mentions in found]
    return {"train": documents[:120], "dev": documents[120:150], "test": documents[150:180]}


@pytest.fixture(scope="session")
def with_facts():
    """A prediction with every kind of fact."""
    text = "Took Xarelto and tea. It rained. No rash, but hip and knee pain."

    def found(spans, label, names, **attributes):
        concepts = {"concepts": tuple(names), "concept_names": tuple(names.values()) or None, "concept_confidence": 0.8}
        confidences = dict.fromkeys(attributes, 0.7) or None
        details = {"attributes": attributes or None, "attribute_confidences": confidences, **concepts}
        return mention_in(text, spans, label, confidence=0.9, **details)

    mentions = (
        found([(5, 12)], "Drug", {"MESH:D1": "Rivaroxaban"}),
        found([(17, 20)], "Drug", {}),
        found([(36, 40)], "Sign", {"S1": "Exanthema"}, Negated=True),
        found([(46, 49), (59, 63)], "Sign", {"S2": "Hip pain", "S3": "Arthralgia"}, Negated=False, Severity="high"),
    )
    relations = (
        Relation(label="Causes", head=0, tail=3, confidence=0.6),
        Relation(label="Worsens", head=0, tail=3, confidence=0.55),
        Relation(label="CID", head_concept="D1", tail_concept="S3", confidence=0.5),
    )
    return Document(text=text, id="n1", mentions=mentions, relations=relations)


@pytest.fixture(scope="session")
def write_job(backbones, easy):
    """Writes the default job, for a tiny backbone, with its corpus beside it. Sections are merged in."""

    def write(folder, **sections):
        folder.mkdir(parents=True, exist_ok=True)
        for split, documents in easy.items():
            (folder / f"{split}.jsonl").write_bytes(b"".join(map(to_line, documents)))
        job = {
            "name": "tiny",
            "data": {split: f"{split}.jsonl" for split in ("train", "dev", "test")},
            "model": {"backbone": str(backbones["bert"])},
            "train": {"epochs": 3, "batch_size": 8, "learning_rate": 3e-3, "head_learning_rate": 5e-3},
        }
        for name, section in sections.items():
            job[name] = {**job.get(name, {}), **section} if isinstance(section, dict) else section
        (folder / "job.yaml").write_text(yaml.safe_dump(job))
        return folder / "job.yaml"

    return write


@pytest.fixture(scope="session")
def settings_of():
    def settings_of(section, prefix=""):
        """Each one's dotted key, its declaration and its value, at any depth."""
        for name, value in section:
            if isinstance(value, Strict):
                yield from settings_of(value, f"{prefix}{name}.")
            else:
                yield prefix + name, type(section).model_fields[name], value

    return settings_of


@pytest.fixture(scope="session")
def study():
    """Two seeds on 100 documents of one mention. The base and the control get 50 right, and calibration 60 or 80."""
    mention = {"label": "<b>Sign</b>", "spans": [[0, 4], [9, 13]]}
    right, wrong = ({"probability": 0.5, "f1": f1, "mentions": [mention] * f1} for f1 in (1, 0))
    example = {"gold": [mention], "base": [wrong, right], "calibrated": [right, wrong]}

    def seed(number, calibrated):
        arms = {"base": 50, "control": 50, "calibrated": calibrated}
        analysis = {
            **{"split": "test", "sentences": 100, "corrected": calibrated - 50, "broken": 0},
            "scores": {arm: {"f1": n / 100, "oracle_f1_at_1": n / 100, "hit_at_1": n / 100} for arm, n in arms.items()},
            "tallies": {arm: [[1, 0, 0]] * n + [[0, 1, 1]] * (100 - n) for arm, n in arms.items()},
            "f1_by_likelihood": {arm: [None] + [n / 100] * 9 for arm, n in arms.items()},
            "examples": {"corrected": [example], "broken": []},
        }
        trials = [
            TrialGain({"alpha": "1.0", "margin": "0.1"}, 0.01),
            TrialGain({"alpha": "5.0", "margin": "0.1"}, -0.02),
        ]
        return Seed(number, Analysis(**analysis), trials, {"corrected": ["Knee and pain"]})

    tags = {"dataset": "genia", "corpus": "genia", "task": "ner"}
    params = {"model.preset": "compact", "model.backbone": "tiny", "model.beams": "1", "model.consensus": "False"}
    params["calibrate.space"] = "paper"
    return Study("notes", tags, params, [seed(0, 60), seed(1, 80)], NerTask.f1_of)


@pytest.fixture(scope="session")
def read():
    """Reads text or bytes as a corpus file. Returns its documents and its warnings."""

    def read(content, **options):
        notes = Notes()
        source = Source("corpus", content.encode() if isinstance(content, str) else content, notes)
        return list(read_source(source, ReadOptions(**options))), notes.warnings()

    return read


@pytest.fixture
def write(tmp_path):
    """Writes files, named relative to a fresh folder, and returns that folder."""

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path

    return write


@pytest.fixture(scope="session")
def read_at():
    """Reads a location. Returns its corpus and its warnings."""

    def read_at(location, **options):
        notes = Notes()
        return read_corpus(str(location), ReadOptions(**options), notes), notes.warnings()

    return read_at


@pytest.fixture(scope="session")
def cli():
    """The command in this process, which spares each case its imports. An error is left in `exception`."""
    return lambda *arguments: CliRunner().invoke(app, [str(argument) for argument in arguments])


@pytest.fixture(scope="session")
def corpora():
    if not (folder := os.environ.get("RERANKNER_TEST_DATA")) or not (Path(folder) / "corpora").is_dir():
        pytest.skip("RERANKNER_TEST_DATA does not name a folder with the real corpora in corpora/")
    return Path(folder) / "corpora"
