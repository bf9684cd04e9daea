"""The paper's eight jobs through the whole pipeline, on invented sentences laid out as each corpus really is."""

import json
import zipfile
from itertools import islice

import pytest

import rerankner
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job_file import read_jobs
from rerankner.pipeline.splits import read_splits

SIZES = {"train": 12, "dev": 4, "test": 4}


def drug_tags(document, tag, other):
    drugs = {mention.spans[0] for mention in document.mentions if mention.label == "Drug"}
    return [(document.text[start:end], tag if (start, end) in drugs else other) for start, end in document.tokens]


def signs(document):
    return [mention for mention in document.mentions if mention.label == "Sign"]


def conll2003(split, name, document):
    rows = "".join(f"{word} NN I-NP {tag}\n" for word, tag in drug_tags(document, "I-MISC", "O"))
    yield {"train": "eng.train", "dev": "eng.testa", "test": "eng.testb"}[split], f"-DOCSTART- -X- O O\n\n{rows}\n"


def ontonotes5(split, name, document):
    for genre in ("nw", "pt"):
        tagged = enumerate(drug_tags(document, "(PRODUCT)", "*"))
        rows = "".join(f"{genre}/{name} 0 {index} {word} NN * - - - - {tag} -\n" for index, (word, tag) in tagged)
        text = f"#begin document ({genre}/{name}); part 000\n{rows}\n#end document\n"
        stem = f"v4/data/{split.replace('dev', 'development')}/data/english/annotations/{genre}/{name}"
        yield from ((f"{stem}.v4_gold_conll", text), (f"{stem}.v4_gold_skel", text.replace(" NN ", " [WORD] ")))


def ace(folder, split, name, document):
    entities = "".join(
        f'<entity TYPE="{m.label}"><entity_mention><extent><charseq START="{start + 1}" END="{end}">{m.text}</charseq>'
        "</extent></entity_mention></entity>\n"
        for m in document.mentions
        if len(m.spans) == 1
        for start, end in m.spans
    )
    yield f"data/English/{folder}/{name}.sgm", f"<DOC>\n<TEXT>{document.text}</TEXT></DOC>"
    yield f"data/English/{folder}/{name}.apf.xml", f"<source_file><document>{entities}</document></source_file>"
    yield f"{split}.ids", f"{name}\n"


def ace2004(*where):
    yield from ace("nwire", *where)


def ace2005(*where):
    yield from ace("nw/timex2norm", *where)
    yield from islice(ace("nw/fp1", *where), 2)


def cadec(split, name, document):
    labels = {"Sign": "ADR", "Drug": "Drug", "Part": "Finding"}
    yield f"cadec/text/{name}.txt", f"{document.text}\n"
    for number, m in enumerate(document.mentions):
        spans = ";".join(f"{start} {end}" for start, end in m.spans)
        yield f"cadec/original/{name}.ann", f"T{number}\t{labels[m.label]} {spans}\t{m.text}\n"
        yield f"cadec/meddra/{name}.ann", f"TT{number}\t1000 {spans}\t{m.text}\n"
    yield f"{split}.id", f"{name}\n"


def share2013(split, name, document):
    yield f"{'test' if split == 'test' else 'train'}/reports/{name}.txt", document.text
    if split == "test":
        for mention in signs(document):
            offsets = "||".join(str(offset) for span in mention.spans for offset in span)
            yield f"test/gold/{name}.txt", f"{name}.txt||Disease_Disorder||CUI-less||{offsets}\n"
        return
    body = ""
    for number, mention in enumerate(signs(document)):
        spans = "".join(f'<span start="{start}" end="{end}"/>' for start, end in mention.spans)
        body += f'<annotation><mention id="{number}"/>{spans}</annotation><classMention id="{number}">'
        body += '<mentionClass id="Disease_Disorder">Disease_Disorder</mentionClass></classMention>'
    yield f"train/xml/{name}.txt.knowtator.xml", f'<annotations textSource="{name}.txt">{body}</annotations>'
    yield from [("dev.ids", f"{name}.txt\n")] * (split == "dev")


def share2014(split, name, document):
    folder = "test" if split == "test" else "train"
    yield f"{folder}/corpus/{name}.txt", document.text
    for mention in signs(document):
        spans = ",".join(f"{start}-{end}" for start, end in mention.spans)
        yield f"{folder}/pipe/{name}.pipe.txt", f"{name}.txt|{spans}|CUI-less|no|null|patient\n"
    yield from [("dev.ids", f"{name}\n")] * (split == "dev")


def genia(documents):
    term = '<cons sem="G#protein_molecule">{}</cons>'
    sentences = (" ".join(tag.format(word) for word, tag in drug_tags(d, term, "{}")) for d in documents)
    articles = "".join(f"<article><title><sentence>{s}</sentence></title></article>\n" for s in sentences)
    return f"<set>{articles}</set>"


@pytest.fixture(scope="module")
def data(easy, tmp_path_factory):
    root = tmp_path_factory.mktemp("train-test")  # a name that must not be taken for a split's
    picked = {split: [d for d in easy[split] if signs(d)][:size] for split, size in SIZES.items()}
    named = [(split, document) for split, documents in picked.items() for document in documents]
    for corpus in (conll2003, ontonotes5, ace2004, ace2005, cadec, share2013, share2014):
        for number, (split, document) in enumerate(named):
            for name, text in corpus(split, f"note{number}", document):
                (path := root / corpus.__name__ / name).parent.mkdir(parents=True, exist_ok=True)
                with path.open("a") as file:
                    file.write(text)
    with zipfile.ZipFile(root / "cadec" / "CADEC.v2.zip", "w") as archive:
        for path in list((root / "cadec").glob("cadec/*/*")):
            archive.write(path, path.relative_to(root / "cadec"))
            path.unlink()
    (root / "genia").mkdir()
    (root / "genia" / "GENIAcorpus3.02.xml").write_text(genia(document for _, document in named))
    return root


@pytest.fixture(scope="module")
def overrides(data, backbones):
    small = {"train.epochs": 1, "calibrate.trials": 0, "resources.cpus": 1}
    return {"data.folder": data, "model.backbone": backbones["bart"], **small}


def test_each_corpus_is_reduced_and_split_as_published(overrides):
    found = {job.data.corpus: read_splits(job) for job in read_jobs("paper", overrides)}
    assert {name: splits.sentences for name, splits in found.items()} == {
        **dict.fromkeys(found, SIZES),
        "genia": {"train": 17, "dev": 1, "test": 2},
    }
    assert {name: " ".join(splits.task.labels) for name, splits in found.items()} == {
        **{"conll2003": "MISC", "ontonotes5": "PRODUCT", "genia": "protein", "cadec": "ADR"},
        **dict.fromkeys(("ace2004", "ace2005"), "Drug Part Sign"),
        **dict.fromkeys(("share2013", "share2014"), "Disease_Disorder"),
    }
    assert all("differ from the paper's Table 6" in splits.warnings[-1] for splits in found.values())


def test_all_eight_run_into_mlflow(overrides, tmp_path):
    """Their calibration does not know the corpus, and is left to test_paper_way.py."""
    assert {(job.model.preset, job.calibrate.space) for job in read_jobs("paper", {})} == {("paper", "paper")}
    result = rerankner.run("paper", workspace=tmp_path, overrides=overrides, quiet=True)
    client = Tracker(Workspace.at(tmp_path)).client
    assert (len(result.jobs), result.skipped) == (8, {})
    for job in result.jobs:
        run = client.get_run(job.run_id)
        assert job.stages["register"] == "ran"  # fixtures that read to the same sentences share the earlier stages
        assert (run.info.status, run.data.tags["comparable"], job.comparable) == ("FINISHED", "false", False)
        assert run.data.metrics["test_f1"] == job.test[job.selected]["f1"]
        assert client.get_experiment(run.info.experiment_id).name == job.name.removesuffix("-paper")
        assert client.get_model_version_by_alias(job.name, "champion").run_id == job.run_id


def test_an_unsplit_copy_is_split_by_hash_and_marked(overrides, easy, write):
    files = {}
    for number, document in enumerate(easy["train"]):
        for name, text in cadec("x", f"n{number}", document):
            files[f"cadec/{name}"] = files.get(f"cadec/{name}", "") + text
    del files["cadec/x.id"]
    splits = read_splits(read_jobs("cadec", {**overrides, "data.folder": write(files)})[0])
    assert (splits.comparable, sum(splits.sentences.values()), len(splits.sentences)) == (False, 120, 3)
    assert "for want of test.ids" in splits.warnings[-1]


def test_a_missing_corpus_says_where_to_get_it_and_does_not_stop_the_others(overrides, data, tmp_path, cli):
    for name in ("genia", "cadec"):
        (tmp_path / name).symlink_to(data / name)
    settings = [f"--set={key}={value}" for key, value in {**overrides, "data.folder": tmp_path}.items()]
    done = cli("run", "paper", "--dry-run", "--json", "--workspace", tmp_path / "workspace", *settings)
    result = json.loads(done.stdout)
    assert [job["name"] for job in result["jobs"]] == ["cadec", "genia-paper"]
    assert "Linguistic Data Consortium" in result["skipped"]["ace2005"]
    assert "did not run" in str(done.exception)
    with pytest.raises(rerankner.InputError, match=r"ShARe 2013 is not in .*share2013\. .*PhysioNet"):
        rerankner.run("share2013", overrides={"data.folder": tmp_path}, dry_run=True)
