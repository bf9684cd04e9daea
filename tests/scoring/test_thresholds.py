from rerankner import Document, Mention
from rerankner.scoring.confidence import curve
from rerankner.scoring.mistakes import link_mistakes


def at(place, **more):
    return Mention(spans=((place, place + 1),), label="A", **more)


def test_mentions_of_equal_confidence_are_kept_together_and_a_wrong_one_adds_no_point():
    gold = Document(text="", mentions=tuple(map(at, range(4))))
    offered = [
        at(place, confidence=each) for place, each in ((0, 0.9), (7, 0.8), (1, 0.5), (8, 0.5), (2, 0.2), (9, 0.1))
    ]
    assert curve([gold], [Document(text="", mentions=tuple(offered))]) == [
        (0.9, 1, 0.25),
        (0.5, 0.5, 0.5),
        (0.2, 0.6, 0.75),
    ]
    assert curve([gold], [Document(text="")]) == []


def test_a_link_is_wrong_across_chains_and_missed_where_a_chain_starts_again():
    gold = {at(place, cluster=chain) for place, chain in enumerate("aabab")}
    predicted = {at(place, cluster=chain) for place, chain in ((0, 1), (1, 2), (2, 2), (4, 2), (9, 1))}
    found = [(each.kind, each.predicted, each.antecedent) for each in link_mistakes(gold, predicted)]
    assert found == [("missed_link", at(1), at(0)), ("wrong_link", at(2), at(1))]
