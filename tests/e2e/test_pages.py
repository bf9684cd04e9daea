"""The pages, in Chromium."""

import random
import re
from dataclasses import replace
from itertools import combinations

import pytest
from playwright.sync_api import expect

from rerankner import Document, Mention, Relation
from rerankner.corpus.document import mention_in
from rerankner.reports.pages import drawing, mentions_page
from rerankner.reports.report import as_page

HOSTILE = "<script>alert(1)</script> <img src=x onerror=alert(2)> &amp; \"'{{ 7 * 7 }}\n</div></textarea> 👩‍⚕️"
CAPTION_BOXES = """lanes => lanes.map(lane => {
  const all = [...lane.getClientRects()], {top} = all[0], first = all.filter(box => box.top === top);
  const {width, height, direction} = getComputedStyle(lane, '::before');
  const left = direction === 'ltr'
    ? Math.min(...first.map(box => box.left)) : Math.max(...first.map(box => box.right)) - parseFloat(width);
  return [left, left + parseFloat(width), top, top + parseFloat(height)];
})"""
BOXES = "all => all.flatMap(each => [...each.getClientRects()].map(box => [box.left, box.right, box.top, box.bottom]))"
# Of each letter, as drawn and as the browser lays out the plain text: its line, and its left and right edges.
LETTERS = """texts => texts.map(drawn => {
  const plain = document.createElement('div');
  Object.assign(plain, {className: 'text', dir: 'auto', textContent: drawn.textContent});
  plain.style.unicodeBidi = 'plaintext';
  drawn.after(plain);
  return [drawn, plain].map(text => {
    const nodes = document.createTreeWalker(text, NodeFilter.SHOW_TEXT), range = new Range(), letters = [];
    let line = 0, before;
    for (let node; (node = nodes.nextNode()); ) {
      for (const {index} of node.data.matchAll(/\\S/g)) {
        range.setStart(node, index);
        range.setEnd(node, index + 1);
        const {left, right, top} = range.getBoundingClientRect();
        line += Math.abs(top - (before ?? top)) > 2;
        before = top;
        letters.push(10 * line, left, right);
      }
    }
    return letters;
  });
})"""
WORDS = [
    "דוד כהן",
    "לקח",
    "בתל אביב",
    "محمد عبد الله",
    "وبالقاهرة",
    "ألم",
    "Tylenol Extra",
    "saw",
    "500 mg",
    "(3/5)",
    "-",
]


def mixed(seed):
    """Two paragraphs of both directions, whose mentions may nest, cross, have gaps and start inside a word."""
    draw = random.Random(seed)
    text = ".\n".join(" ".join(draw.choices(WORDS, k=9)) for _ in range(2))
    words = [match.span() for match in re.finditer(r"وب|\w+", text)]
    places = [draw.sample(words[start : start + 4], 2) for start in draw.sample(range(len(words) - 4), 6)]
    spans = [draw.choice([[a], [a, b], [(a[0], b[1])]]) for a, b in map(sorted, places)]
    mentions = {mention_in(text, each, draw.choice(["A", "Medication"])) for each in spans}
    return Document(text=text, mentions=tuple(replace(each, confidence=0.5) for each in mentions))


def collisions(boxes):
    return [(a, b) for a, b in combinations(boxes, 2) if a[0] < b[1] and b[0] < a[1] and a[2] < b[3] and b[2] < a[3]]


def show(page, file, content, width):
    file.write_text("".join(content), encoding="utf-8")
    page.set_viewport_size({"width": width, "height": 900})
    page.goto(file.as_uri())


@pytest.fixture
def page(browser):
    """Fails the test if a page opens a dialog, throws, breaks its own policy, or asks another host for anything."""
    page, troubles = browser.new_page(), []
    page.set_default_timeout(60_000)
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", troubles.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
    page.on("request", lambda r: r.url.startswith(("http://127.0.0.1", "file:", "data:")) or troubles.append(r.url))
    yield page
    page.close()
    assert troubles == []


@pytest.fixture(scope="module")
def address(serve, portable_model):
    with serve(portable_model, env={"RERANKNER_TOKEN": "s3cret"}) as (address, _):
        yield address


def test_the_front_page_draws_pasted_text_as_predict_does(page, address, cli, portable_model, write):
    page.goto(address)
    page.get_by_label("Text").fill(HOSTILE)
    page.get_by_label("Token").fill("wrong")
    page.get_by_role("button", name="Find mentions").click()
    expect(page.get_by_role("alert")).to_have_text("The token is wrong.")
    page.get_by_label("Token").fill("s3cret")
    page.get_by_label("Text").press("Control+Enter")
    assert page.locator(".text").text_content() == HOSTILE
    assert page.locator("[data-caption]").count() > 0
    assert page.locator("#result :is(script, img), #problem:not(:empty)").count() == 0
    served = page.locator(".text").inner_html()

    folder = write({"note.txt": HOSTILE})
    assert cli("predict", portable_model, folder / "note.txt", "--output", folder / "note.html").exit_code == 0
    page.goto((folder / "note.html").as_uri())
    assert page.locator(".text").inner_html() == served


@pytest.fixture
def front(page, address):
    page.goto(address)
    page.get_by_label("Text").fill("Pain in the left arm")
    page.get_by_label("Token").fill("s3cret")
    return page


def test_the_front_page_shows_that_it_is_working_until_the_answer_comes(front):
    held = []
    front.route("**/draw", lambda route: held.append(route))
    expect(front.get_by_role("status")).to_be_hidden()
    front.get_by_label("Text").press("Control+Enter")
    expect(front.get_by_role("status")).to_have_text("Finding mentions…")
    while not held:
        front.wait_for_timeout(10)
    held[0].continue_()
    expect(front.locator(".text")).to_be_visible()
    expect(front.get_by_role("status")).to_be_hidden()


def test_the_slider_draws_again_at_its_threshold_and_can_be_reset(front):
    def asks(action):
        with front.expect_response("**/draw") as answered:
            action()
        expect(front.get_by_role("status")).to_be_hidden()
        return answered.value.request.post_data_json["threshold"], front.locator("[data-caption]").count() > 0

    assert asks(front.get_by_role("button", name="Find mentions").click) == (None, True)
    assert asks(lambda: front.get_by_role("slider").press("End")) == (1, False)
    expect(front.locator("#chosen")).to_have_text("100%")
    assert asks(lambda: front.get_by_role("slider").press("Home")) == (0, True)
    assert asks(front.get_by_role("button", name="Reset").click) == (None, True)


def test_the_front_page_puts_errors_in_words(front):
    def says(words):
        front.get_by_role("button", name="Find mentions").click()
        expect(front.get_by_role("alert")).to_contain_text(words)
        expect(front.get_by_role("status")).to_be_hidden()

    front.route("**/draw", lambda route: route.abort(), times=1)
    says("The server cannot be reached.")
    front.route("**/draw", lambda route: route.fulfill(status=500, body="Internal Server Error"), times=1)
    says("The server failed on this text.")
    front.get_by_label("Text").evaluate("box => { box.style.display = 'none'; box.value = 'word '.repeat(220000) }")
    says("This text is too long for the server.")
    front.get_by_label("Token").fill("סוד")
    says("The token is wrong.")


def test_a_label_keeps_its_own_colour_whatever_else_is_found():
    labels = ["Anatomy", "Date", "Dose", "Drug", "Person", "Place", "Sign", "Symptom"]

    def colours(found):
        documents = [Document(text="a", mentions=(Mention(spans=((0, 1),), label=x, confidence=1),)) for x in found]
        return {label: c for c, label in re.findall(r'(c\d) bar" data-caption="(\w+)', drawing(documents, "m", labels))}

    assert {label: colours([label])[label] for label in labels} == colours(labels[::-1])
    assert len(set(colours(labels).values())) == len(labels)


@pytest.mark.parametrize("width", [420, 1200])
def test_words_of_both_directions_lie_where_the_browser_puts_the_plain_text(page, tmp_path, width):
    show(page, tmp_path / "a.html", mentions_page(map(mixed, range(30))), width)
    boxes = page.locator("[data-caption]").evaluate_all(CAPTION_BOXES)
    assert (len(boxes) > 100, collisions(boxes)) == (True, [])
    assert all(0 <= left < right <= width for left, right, _, _ in boxes)
    for drawn, plain in page.locator(".text").evaluate_all(LETTERS):
        assert drawn == pytest.approx(plain, abs=2)


def test_the_api_page_needs_no_other_host(page, address):
    page.goto(f"{address}/docs")
    page.get_by_text("/predict").first.click()
    expect(page.get_by_text("Pain in the left arm and leg.")).to_be_visible()
    expect(page.get_by_text("The body is over 1048576 bytes")).to_be_visible()


@pytest.mark.parametrize("width", [420, 1200])
def test_captions_never_collide_and_gaps_are_dotted(page, tmp_path, width):
    text = "Pain in the left arm and leg, a b c. " * 3
    marked = {
        "ADR": [(0, 16), (25, 28)],
        "Symptom": [(0, 20)],
        "Site": [(12, 20)],
        '"><b>x': [(30, 31)],
        "疾病名": [(32, 33)],
    }
    mentions = [
        Mention(spans=tuple((start + shift, end + shift) for start, end in spans), label=label, confidence=1.0)
        for label, spans in marked.items()
        for shift in (0, 37, 74)
    ]
    show(page, tmp_path / "a.html", mentions_page([Document(text=text, id="<i>", mentions=tuple(mentions))]), width)

    captions = page.locator("[data-caption]")
    assert set(captions.evaluate_all("all => all.map(e => e.dataset.caption)")) == {f"{name} 100%" for name in marked}
    boxes = captions.evaluate_all(CAPTION_BOXES)
    assert len(boxes) == len(mentions)
    assert all(left < right <= width for left, right, _, _ in boxes)
    assert collisions(boxes) == []
    assert "".join(page.locator(".cell:has(.gap)").all_text_contents()) == " arm and " * 3
    expect(page.locator(".gap").first).to_have_css("border-top-style", "dotted")
    assert (page.locator("h2").text_content(), page.locator("b, i").count()) == ("<i>", 0)


@pytest.mark.parametrize("width", [420, 1200])
def test_facts_are_drawn_clear_of_the_text_and_of_one_another_and_stay_text(page, tmp_path, with_facts, width):
    odd = replace(with_facts.mentions[1], concepts=(HOSTILE,), concept_names=(HOSTILE,), attributes={HOSTILE: HOSTILE})
    mentions = (with_facts.mentions[0], odd, *with_facts.mentions[2:])
    relations = (*with_facts.relations, Relation(label='"><i>', head=2, tail=1))
    show(page, tmp_path / "a.html", mentions_page([replace(with_facts, mentions=mentions, relations=relations)]), width)

    assert (page.locator(".text").text_content(), page.locator("main :is(i, img, script)").count()) == (
        with_facts.text,
        0,
    )
    captions = page.locator("[data-caption]")
    assert captions.nth(2).get_attribute("data-caption") == "Sign 90%\nExanthema\nNegated"
    boxes = captions.evaluate_all(CAPTION_BOXES)
    others = page.locator(".arc, .up:not(:has(.up))").evaluate_all(BOXES)
    assert [pair for other in others for pair in collisions([*boxes, other])] == []
    arcs = page.locator("[data-relation]").evaluate_all("all => all.map(e => [e.dataset.relation, e.textContent])")
    assert sorted(arcs) == [['"><i>', "tea"], ["Causes 60%", "Xarelto"], ["Worsens 55%", "Xarelto"]]
    assert page.locator(".tail").all_text_contents() == ["tea", "hip", "hip"]
    expect(page.get_by_text("4 relations, 1 of them not drawn")).to_be_visible()
    expect(page.get_by_role("row", name="CID").get_by_role("cell")).to_have_text(
        ["CID", "Rivaroxaban (D1)", "Arthralgia (S3)", "50%"]
    )
    assert HOSTILE in page.locator("table").first.text_content()


def test_the_report_shows_its_figures_in_a_narrow_window_and_its_examples_stay_text(page, study, tmp_path):
    seeds = [replace(study.seeds[0], sentences={"corrected": [HOSTILE]}), study.seeds[1]]
    show(page, tmp_path / "report.html", as_page([replace(study, job="<i>notes", seeds=seeds)]), width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".figures td").all_inner_texts()[:6] == [
        "<i>notes (not the champion)",
        "test",
        "2",
        *["50.00 ± 0.00"] * 2,
        "70.00 ± 14.14",
    ]
    scales = page.locator("img").evaluate_all("images => images.map(image => 2 * image.width / image.naturalWidth)")
    assert [0.6 < scale <= 1 for scale in scales] == [True] * 3  # their letters can still be read
    assert page.get_by_role("img", name="alpha: too few trials to tell").count() == 1
    assert page.locator(".text").all_text_contents() == [HOSTILE] * 3
    assert page.locator("[data-caption='<b>Sign</b>']").count() == 2
    assert page.locator("main b, main i, script").count() == 0
