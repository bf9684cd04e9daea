"""Tiny backbones with real tokenizers, built on the spot so that no test needs a network."""

import json
import os
from pathlib import Path

for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "RERANKNER_WORKSPACE"):
    os.environ.pop(name, None)
os.environ.update(HF_HUB_OFFLINE="1", MLFLOW_DISABLE_TELEMETRY="true", OMP_NUM_THREADS="1")

import hypothesis
import pytest
import torch
import transformers
import yaml
from tokenizers import BertWordPieceTokenizer, ByteLevelBPETokenizer

from rerankner.corpus.options import ReadOptions
from rerankner.corpus.reading import read_corpus, read_source
from rerankner.corpus.source import Notes, decode
from rerankner.model.backbone import find_backbone, load_backbone
from rerankner.tasks.trained import NETWORKS

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
hypothesis.settings.load_profile("seeded")

SAMPLE = Path(__file__).parents[1] / "jobs" / "sample"


@pytest.fixture(scope="session")
def sample():
    """The sample corpus's documents, by split."""
    return {s: read_corpus(str(SAMPLE / f"{s}.jsonl"), ReadOptions(), Notes()) for s in ("train", "dev", "test")}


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


@pytest.fixture(params=sorted(NETWORKS))
def network(request, make_network):
    return make_network(request.param)


@pytest.fixture(scope="session")
def write_job(backbones):
    """Writes a job that takes seconds, with copies of the sample corpus beside it. Sections are merged in."""

    def write(folder, **sections):
        folder.mkdir(parents=True, exist_ok=True)
        for split, lines in (("train", 120), ("dev", 30), ("test", 30)):
            head = (SAMPLE / f"{split}.jsonl").read_bytes().splitlines(keepends=True)[:lines]
            (folder / f"{split}.jsonl").write_bytes(b"".join(head))
        job = {
            "name": "tiny",
            "data": {split: f"{split}.jsonl" for split in ("train", "dev", "test")},
            "model": {"backbone": str(backbones["bert"])},
            "train": {"epochs": 6, "batch_size": 8, "learning_rate": 3e-3, "head_learning_rate": 5e-3},
            "candidates": {"shard_size": 32},
            "calibrate": {"trials": 2},
        }
        for name, section in sections.items():
            job[name] = {**job.get(name, {}), **section} if isinstance(section, dict) else section
        (folder / "job.yaml").write_text(yaml.safe_dump(job))
        return folder / "job.yaml"

    return write


@pytest.fixture(scope="session")
def read():
    """Reads text or bytes as a corpus file. Returns its documents and its warnings."""

    def read(content, **options):
        notes = Notes()
        source = decode("corpus", content.encode() if isinstance(content, str) else content, notes)
        return list(read_source(source, ReadOptions(**options))), notes.warnings()

    return read


@pytest.fixture(scope="session")
def corpora():
    if not (folder := os.environ.get("RERANKNER_TEST_DATA")) or not (Path(folder) / "corpora").is_dir():
        pytest.skip("RERANKNER_TEST_DATA does not name a folder with the real corpora in corpora/")
    return Path(folder) / "corpora"
