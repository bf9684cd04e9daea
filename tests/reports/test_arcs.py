from collections import defaultdict
from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from rerankner import Document, Relation
from rerankner.corpus.document import mention_in
from rerankner.reports.arcs import LEVELS, arcs, cells_under

TEXTS = st.lists(st.sampled_from(["hip ", "pain", " ", "\n", "痛痛", "-", "שלום "]), min_size=2, max_size=20).map(
    "".join
)


@given(TEXTS, st.data())
def test_each_arc_runs_unbroken_from_its_head_to_its_tail_and_meets_no_other_on_its_level(text, data):
    span = st.lists(st.integers(0, len(text)), min_size=2, max_size=2).map(sorted).map(tuple)
    drawn = data.draw(st.lists(st.lists(span, min_size=1, max_size=2), max_size=5))
    mentions = sorted({mention for spans in drawn if (mention := mention_in(text, spans, "A")).spans})
    places = range(len(mentions))
    relations = tuple(Relation(label="R", head=head, tail=tail) for head in places for tail in places)
    found = arcs(document := Document(text=text, mentions=tuple(mentions), relations=relations))

    offset, covered, ends, captions = 0, defaultdict(list), defaultdict(list), []
    for cell, over in cells_under(document, found):
        assert text.startswith(cell.text, offset)
        for each in over:
            covered[each.arc] += range(offset, offset + len(cell.text))
            ends[each.arc] += [offset] * (each.opens + each.closes)
        captions += [bar.mention for bar in cell.lanes if bar and bar.opens]
        offset += len(cell.text)
    assert (offset, sorted(captions)) == (len(text), mentions)
    for arc in found:
        assert covered[arc] == [*range(arc.first[0], arc.last[1])]
        feet = reversed(ends[arc]) if arc.points_back else ends[arc]
        for foot, mention in zip(feet, (arc.relation.head, arc.relation.tail), strict=True):
            assert any(start <= foot < end for start, end in mention.spans)
    assert all(a.right <= b.left or b.right <= a.left for a, b in combinations(found, 2) if a.level == b.level)


def test_a_long_list_gets_only_the_arcs_that_can_be_followed():
    text = "pain " + "drug " * 200
    mentions = tuple(mention_in(text, [(at, at + 4)], "A") for at in range(0, len(text), 5))
    relations = tuple(Relation(label="R", head=head, tail=0) for head in range(1, 201))
    assert len(arcs(Document(text=text, mentions=mentions, relations=relations))) == LEVELS
    assert arcs(Document(text=text, mentions=mentions, relations=relations[-1:])) == []
