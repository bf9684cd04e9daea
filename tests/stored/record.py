"""Stores what a release makes of a few tiny jobs, and what it answers, as COMMIT.tar.xz beside this file.

    python tests/stored/record.py COMMIT

Run it once for each release that raises a format version. The backbones have random weights, and the text is invented.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tarfile
from itertools import product
from pathlib import Path

import torch
import transformers
import yaml

HERE = Path(__file__).parent
FOLDER = Path("/tmp/stored")  # MLflow keeps absolute paths, which should say nothing of this machine
DRUGS, PARTS = ["naproxen", "ibuprofen", "aspirin", "metformin"], ["hip", "knee", "back", "neck", "chest", "muscle"]
TEXTS = ["naproxen caused knee pain.", "hip and knee pain after aspirin. my back is better on aspirin.", "in pain", ""]
JOBS = {
    "entities": {"calibrate": {"trials": 1}},
    "chains": {"task": "coref"},
    "paper": {"model": {"preset": "paper", "backbone": "./bart"}},
}
RERANKING = {"chains": JOBS["chains"] | {"model": {"backbone": "./bert", "rerank": True}}}


def sentences():
    for drug, one in product(DRUGS, PARTS):
        yield f"{drug} caused {one} pain .", [([0], "Drug"), ([2, 3], "Sign"), ([2], "Part")]
        yield f"my {one} is better on {drug} .", [([1], "Part"), ([5], "Drug")]
        for other in (other for other in PARTS[:3] if other != one):
            yield f"{one} and {other} pain after {drug} .", [([0, 3], "Sign"), ([2, 3], "Sign"), ([5], "Drug")]


def record_of(text, mentions, chained):
    words = text.split()
    starts = [sum(len(word) + 1 for word in words[:place]) for place in range(len(words))]
    found = []
    for (first, *rest), label in mentions:
        runs = [(first, first), (rest[0], rest[0])] if rest and rest[0] > first + 1 else [(first, first + len(rest))]
        if not (chained and len(runs) > 1):
            spans = [[starts[a], starts[b] + len(words[b])] for a, b in runs]
            found.append({"label": label, "spans": spans} | ({"cluster": label} if chained else {}))
    return {"text": text, "mentions": found}


def write_inputs(jobs):
    shuffled = [*sentences()]
    random.Random(0).shuffle(shuffled)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted({w for text, _ in shuffled for w in text.split()})]
    tokenizer = transformers.BertTokenizer(vocab={piece: id for id, piece in enumerate(pieces)})
    halves = {
        f"{h}_{name}": n
        for h in ("encoder", "decoder")
        for name, n in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 32))
    }
    sizes = {
        "bert": {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32},
        "bart": {"d_model": 16, "init_std": 0.2, "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, **halves},
    }
    for kind, own in sizes.items():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, vocab_size=len(pieces), max_position_embeddings=64, **own)
        transformers.AutoModel.from_config(config).save_pretrained(FOLDER / kind)
        tokenizer.save_pretrained(FOLDER / kind)
    for name, sections in jobs.items():
        data = {split: f"{name}-{split}.jsonl" for split in ("train", "dev", "test")}
        for file, own in zip(data.values(), (shuffled[:68], shuffled[68:88], shuffled[88:]), strict=True):
            (FOLDER / file).write_text("".join(json.dumps(record_of(*each, name == "chains")) + "\n" for each in own))
        train = {"epochs": 8, "batch_size": 8, "learning_rate": 1e-2, "head_learning_rate": 1e-2}
        job = {"data": data, "model": {"backbone": "./bert"}, "train": train, "calibrate": {"trials": 0}}
        (FOLDER / f"{name}.yaml").write_text(yaml.safe_dump(job | {"resources": {"cpus": 1}} | sections))
    (FOLDER / "texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in TEXTS))


def main(commit):
    shutil.rmtree(FOLDER, ignore_errors=True)
    (code := FOLDER / "code").mkdir(parents=True)
    archive = subprocess.run(["git", "archive", commit], cwd=HERE.parents[1], capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", code], input=archive.stdout, check=True)
    variables = os.environ | {"PYTHONPATH": str(code / "platform"), "RERANKNER_WORKSPACE": str(FOLDER / "workspace")}

    def rerankner(*arguments):
        command = [sys.executable, "-m", "rerankner", *arguments]
        return subprocess.run(command, cwd=FOLDER, env=variables, stdout=subprocess.PIPE, text=True, check=True).stdout

    is_first = "--portable" not in rerankner("models", "export", "--help")
    jobs = JOBS if not is_first else {name: job | {"calibrate": {"trials": 1}} for name, job in JOBS.items()}
    write_inputs(jobs := jobs | ({} if is_first else RERANKING))
    recorded = {"run": json.loads(rerankner("run", *(f"{name}.yaml" for name in jobs), "--json")), "predict": {}}
    exports = {f"./exports/{name}": [name] for name in jobs}
    exports |= {f"./exports/{name}-portable": [name, "--portable"] for name in ("entities", "chains") if not is_first}
    for folder, arguments in exports.items():
        rerankner("models", "export", arguments[0], folder, *arguments[1:])
        lines = rerankner("predict", folder, "texts.jsonl", "--nbest", "2").splitlines()
        recorded["predict"][Path(folder).name] = [*map(json.loads, lines)]
    recorded["models"] = json.loads(rerankner("models", "list", "--json"))
    rerankner("report", "--output", "report.csv")
    (FOLDER / "recorded.json").write_text(json.dumps(recorded, indent=1))

    def without_code(entry):
        """A pyfunc's copy of the package is in the history."""
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return None if entry.name == "./code" or "/code/" in entry.name else entry

    with tarfile.open(HERE / f"{commit}.tar.xz", "w:xz") as stored:
        stored.add(FOLDER, ".", filter=without_code)
    shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main(sys.argv[1])
