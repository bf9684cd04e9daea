from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from rerankner import Document
from rerankner.corpus.document import mention_in
from rerankner.reports.lanes import cells

PIECES = ["hip", " ", "\r\n", "\n", "痛" * 30, "<b>", "-", "120/80", "שלום", "ألم" * 9]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join)


@given(TEXTS, st.data())
def test_the_cells_are_the_text_and_each_mentions_bars_lie_under_its_own_characters_in_one_lane(text, data):
    span = st.lists(st.integers(0, len(text)), min_size=2, max_size=2).map(sorted).map(tuple)
    drawn = data.draw(
        st.lists(st.tuples(st.lists(span, min_size=1, max_size=3), st.sampled_from(["A", "Longer"])), max_size=6)
    )
    mentions = {mention for spans, label in drawn if (mention := mention_in(text, spans, label)).spans}

    offset, covered, lanes, captions = 0, defaultdict(list), defaultdict(set), []
    for cell in cells(Document(text=text, mentions=tuple(mentions))):
        assert text.startswith(cell.text, offset)
        for lane, bar in enumerate(cell.lanes):
            if bar:
                covered[bar.mention] += range(offset, offset + len(cell.text)) if bar.kind == "bar" else []
                lanes[bar.mention].add(lane)
                captions += [bar.mention] * bar.opens
        offset += len(cell.text)
    assert offset == len(text)
    assert covered == {m: [i for span in m.spans for i in range(*span)] for m in mentions}
    assert sorted(captions) == sorted(mentions)
    assert all(len(used) == 1 for used in lanes.values())
