"""The pages of `evaluate` and `audit`, in Chromium."""

import re
from collections import Counter
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import rerankner
from rerankner import Document, Relation
from rerankner.corpus.chains import LABEL
from rerankner.corpus.document import mention_in
from rerankner.corpus.formats.jsonl import to_line
from rerankner.model.trained import TrainedModel
from rerankner.network.modules.small import SmallPointer
from rerankner.review.audit import audit_page
from rerankner.review.evaluation import _page, _ScoredModel
from rerankner.review.findings import Finding, inconsistencies
from rerankner.scoring.entities import entity_report
from rerankner.scoring.facts import fact_report
from rerankner.tasks.coreference.task import CorefTask

MARKUP = '"><img src=x onerror=alert(1)></svg><script>alert(2)</script>'


@pytest.fixture
def visit(browser):
    """Opens every section, and checks that nothing ran, was fetched or is wider than a narrow window."""

    def visit(file):
        page, trouble = browser.new_page(viewport={"width": 360, "height": 900}), []
        for event in ("dialog", "console", "pageerror", "request"):
            page.on(event, lambda what: getattr(what, "url", None) == file.as_uri() or trouble.append(what))
        page.goto(file.as_uri())
        for summary in page.locator("details:not([open]) > summary").element_handles():
            summary.click()
        assert (trouble, page.locator("img, script").count()) == ([], 0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.set_viewport_size({"width": 1200, "height": 900})
        return page

    return visit


def marked(text, label, *spans, **more):
    return Document(text=text, id=MARKUP, mentions=tuple(replace(mention_in(text, [s], label), **more) for s in spans))


def test_an_evaluation_draws_each_kind_of_mistake_and_what_a_version_changed(workspace, visit, tmp_path):
    models = [rerankner.load(name, workspace=workspace, runtime="int8") for name in ("notes/1", "notes/3")]
    gold = [replace(each, id=None) for each in models[1].predict(["Knee pain", "Rash"])] + [
        marked(MARKUP, MARKUP, (2, 6))
    ]
    (data := tmp_path / "gold.jsonl").write_bytes(b"".join(map(to_line, gold)))
    rerankner.evaluate(
        "notes/1", "notes/3", data=data, output=tmp_path / "page.html", workspace=workspace, runtime="int8"
    )

    page = visit(tmp_path / "page.html")
    for line in ("Wrong label: 2", "Wrong label: 0", "Mended: 2", "Broken: 0"):
        expect(page.locator("summary", has_text=line)).to_have_count(1)
    expect(page.get_by_role("cell", name=MARKUP).first).to_be_visible()
    expect(page.locator(".text", has_text=MARKUP).first).to_be_visible()
    first = page.locator("article", has_text="Wrong label by notes/1: 'Rash'").first
    assert sorted(each.get_attribute("data-caption").split()[0] for each in first.locator("[data-caption]").all()) == [
        "gold:",
        "model:",
    ]
    scores = page.locator("details", has=page.get_by_text("Scores", exact=True)).first
    expect(scores.get_by_role("columnheader").nth(4)).to_have_text("Gold")
    counts = {row[0]: int(row[4]) for row in (each.split("\t") for each in scores.locator("tr").all_inner_texts()[1:])}
    wanted = Counter(mention.label for each in gold for mention in each.mentions)
    assert {label: counts[label] for label in (*wanted, "(all)")} == {**wanted, "(all)": wanted.total()}
    assert page.locator("polyline").nth(1).bounding_box()["width"] > 100


def test_so_does_one_of_facts(with_facts, visit, tmp_path):
    mentions = tuple(replace(m, concepts=(MARKUP,), attributes={MARKUP: MARKUP}) for m in with_facts.mentions)
    gold = [replace(with_facts, mentions=mentions, relations=(Relation(label=MARKUP, head=1, tail=2),))]
    report = entity_report(gold, [with_facts], 0, seed=0) | fact_report(gold, [with_facts])
    model = _ScoredModel("m", False, gold, [with_facts], [with_facts], report)
    result = rerankner.EvaluationResult(models=[{"model": "m", **report}], differences=[], warnings=[])
    (tmp_path / "page.html").write_text(_page("gold", [model], result), encoding="utf-8")

    page = visit(tmp_path / "page.html")
    for line in ("Wrong concept: 4", "Wrong attribute: 6", "Missed relation: 1", "Spurious relation: 3"):
        expect(page.locator("summary", has_text=line)).to_have_count(1)
    expect(page.get_by_role("cell", name=MARKUP)).to_have_count(2)
    assert page.locator("[data-relation]").first.get_attribute("data-relation") == f"gold: {MARKUP}"


def test_so_does_one_of_coreference(make_network, make_eager, visit, tmp_path):
    plain = make_network()
    network = make_eager(SmallPointer(plain.encoder, plain.tokenizer, [LABEL], has_cues=True))
    TrainedModel(network, CorefTask(), 2).save(tmp_path / "m")
    [found] = rerankner.load(tmp_path / "m").predict(["Ann saw her dog and it saw her too"])
    gold = replace(found, mentions=tuple(replace(m, cluster=n % 2) for n, m in enumerate(found.mentions)))
    (data := tmp_path / "gold.jsonl").write_bytes(to_line(gold) + to_line(marked("Bo left", LABEL, (3, 7), cluster=0)))
    [report] = rerankner.evaluate(tmp_path / "m", data=data, output=tmp_path / "page.html", workspace=tmp_path).models
    assert 0 < report["f1"] == report["conll_f1"] < 1
    expect(visit(tmp_path / "page.html").get_by_text(" joined to ").first).to_be_visible()


def test_an_audit_draws_the_annotation_beside_the_suggestion(visit, tmp_path):
    documents = [marked(f"{MARKUP} and img", MARKUP, (3, 6))]
    finding = Finding("boundary", documents[0].mentions[0], mention_in(documents[0].text, [(3, 12)], MARKUP), 0.9)
    (file := tmp_path / "page.html").write_text(
        audit_page(MARKUP, documents, [(0, finding)], inconsistencies(documents))
    )
    page = visit(file)
    captions = {each.get_attribute("data-caption") for each in page.locator("[data-caption]").all()}
    assert captions == {f"annotated: {MARKUP}", f"suggested: {MARKUP}"}
    expect(page.get_by_role("row").nth(1).get_by_role("cell")).to_have_text(["img", MARKUP, "1", "1", MARKUP])
    expect(page.locator(page.get_by_role("link", name="Boundary: 1").get_attribute("href"))).to_contain_text("Score")


def test_an_excerpt_shows_where_it_was_cut(visit, tmp_path):
    [mention] = (document := marked("word " * 40 + "gout" + " word" * 40, "Disease", (200, 204))).mentions
    (file := tmp_path / "page.html").write_text(
        audit_page("job", [document], [(0, Finding("spurious", mention, None, 0.4))], [])
    )
    page = visit(file)
    expect(page.locator(".text")).to_have_text(re.compile("^… (word )+gout( word)+ …$"))
    expect(page.locator(".cell", has=page.locator("[data-caption]"))).to_have_text("gout")


@pytest.mark.parametrize(
    ("start", "filler", "words", "is_leftward"),
    [("שלום", "word ", "gout עולם", True), ("Hello", "מילה ", "כאב gout", False)],
)
def test_an_excerpt_runs_as_its_paragraph_does_and_a_heading_quotes_in_order(
    visit, tmp_path, start, filler, words, is_leftward
):
    text = f"{start} {filler * 40}{words}"
    spans = [match.span() for match in re.finditer(r"\S+", text)][-2:]
    mentions = tuple(mention_in(text, [span], "X") for span in spans)
    finding = Finding("boundary", mentions[0], mention_in(text, [(spans[0][0], spans[1][1])], "X"), 0.4)
    (file := tmp_path / "page.html").write_text(
        audit_page("job", [Document(text=text, id="a", mentions=mentions)], [(0, finding)], []), encoding="utf-8"
    )
    page = visit(file)
    first, last = (page.locator(".cell", has_text=word).bounding_box()["x"] for word in words.split())
    assert (last < first) == is_leftward
    expect(page.locator("article bdi").last).to_have_text(repr(finding.mention.text))
