"""The pages, in Chromium."""

from dataclasses import replace
from itertools import combinations

import pytest
from playwright.sync_api import expect

from rerankner import Document, Mention
from rerankner.reports.pages import mentions_page
from rerankner.reports.report import as_page

HOSTILE = "<script>alert(1)</script> <img src=x onerror=alert(2)> &amp; \"'{{ 7 * 7 }}\n</div></textarea> 👩‍⚕️"
CAPTION_BOXES = """lanes => lanes.map(lane => {
  const {left, top, bottom} = lane.getBoundingClientRect();
  return [left, left + parseFloat(getComputedStyle(lane, '::after').width), top, bottom];
})"""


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
def address(serve, eager_model):
    with serve(eager_model, env={"RERANKNER_TOKEN": "s3cret"}) as (address, _):
        yield address


def test_the_front_page_draws_pasted_text_as_predict_does(page, address, cli, eager_model, write):
    page.goto(address)
    page.get_by_label("Text").fill(HOSTILE)
    page.get_by_label("Token").fill("wrong")
    page.get_by_role("button").click()
    expect(page.get_by_role("alert")).to_have_text("The token is wrong.")
    page.get_by_label("Token").fill("s3cret")
    page.get_by_label("Text").press("Control+Enter")
    assert page.locator(".text").text_content() == HOSTILE
    assert page.locator("[data-caption]").count() > 0
    assert page.locator("#result :is(script, img), #problem:not(:empty)").count() == 0
    served = page.locator(".text").inner_html()

    folder = write({"note.txt": HOSTILE})
    assert cli("predict", eager_model, folder / "note.txt", "--output", folder / "note.html").exit_code == 0
    page.goto((folder / "note.html").as_uri())
    assert page.locator(".text").inner_html() == served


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
    (tmp_path / "a.html").write_text("".join(mentions_page([Document(text=text, id="<i>", mentions=tuple(mentions))])))
    page.set_viewport_size({"width": width, "height": 900})
    page.goto((tmp_path / "a.html").as_uri())

    captions = page.locator("[data-caption]")
    assert set(captions.evaluate_all("all => all.map(e => e.dataset.caption)")) == {f"{name} 100%" for name in marked}
    boxes = captions.evaluate_all(CAPTION_BOXES)
    assert len(boxes) == len(mentions)
    assert all(left < right <= width for left, right, _, _ in boxes)
    assert not [
        (a, b) for a, b in combinations(boxes, 2) if a[0] < b[1] and b[0] < a[1] and a[2] < b[3] - 1 and b[2] < a[3] - 1
    ]
    assert "".join(page.locator(".cell:has(.gap)").all_text_contents()) == " arm and " * 3
    expect(page.locator(".gap").first).to_have_css("border-top-style", "dotted")
    assert (page.locator("h2").text_content(), page.locator("b, i").count()) == ("<i>", 0)


def test_the_report_shows_its_figures_and_plot_and_its_examples_stay_text(page, study, tmp_path):
    seeds = [replace(study.seeds[0], sentences={"corrected": [HOSTILE]}), study.seeds[1]]
    (tmp_path / "report.html").write_text(as_page([replace(study, job="<i>notes", seeds=seeds)]), encoding="utf-8")
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(".figures td").all_inner_texts()[:6] == [
        "<i>notes",
        "test",
        "2",
        *["50.00 ± 0.00"] * 2,
        "70.00 ± 14.14",
    ]
    assert page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth > 0)") == [True] * 2
    assert page.locator(".text").all_text_contents() == [HOSTILE] * 3
    assert page.locator("[data-caption='<b>Sign</b>']").count() == 2
    assert page.locator("main b, main i, script").count() == 0
