"""What a model learns about cutting raw text: abbreviations, and boundaries inside words."""

import json
import re
from itertools import product

import pytest

from rerankner import Document
from rerankner.corpus.document import TokenisedSentence, document_of_words, mention_in
from rerankner.corpus.formats.jsonl import to_line
from rerankner.corpus.text.reach import as_learnt, unreachable_share
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.tasks import task_from_spec
from rerankner.tasks.entities.task import NerTask


def marked(line):
    """Its mentions are in square brackets."""
    text = re.sub(r"[][]", "", line)
    spans = [(found.start() - 2 * n, found.end() - 2 * n - 2) for n, found in enumerate(re.finditer(r"\[.*?]", line))]
    return Document(text=text, mentions=tuple(mention_in(text, [span], "X") for span in spans))


def corpus(template, *choices):
    return [marked(template.format(*each)) for each in product(*choices)]


CORPORA = {
    "Korean": (
        corpus("[{}]{} 어제 [{}]에서 왔다.", ["홍길동", "김철수", "이영희"], "은이도", ["서울", "부산"]),
        "[박민수]까지 [대구]로 갔다.",
    ),
    "Finnish": (
        corpus("Hän on [{}]{} nyt.", ["Oulu", "Pori", "Kemi"], ["ssa", "sta"]),
        "Olen [Vaasa]ssa ja [Kotka]sta.",
    ),
    "Hebrew": (corpus("הוא {}[{}] היום", "בל", ["חיפה", "אילת", "צפת"]), "אני ב[נתניה]"),
    "numbers": (corpus("Use [{}]{} of it.", ["5", "10", "25"], ["rpm", "xg"]), "Spin [300]rcf now."),
    "abbreviations": (
        corpus("{} [{}] today.", ["has", "no"], ["pulm. edema", "Hep. C"]),
        "with [pulm. embolism] and [hep. B]",
    ),
}


@pytest.mark.parametrize("name", CORPORA)
def test_a_stored_task_reaches_new_mentions_like_those_that_it_learnt_from(name):
    train, new = CORPORA[name]
    task = NerTask.learn(train)
    stored = task_from_spec(json.loads(json.dumps(task.for_raw_text(task.examples(train)).spec())))
    assert NerTask(["X"]).coverage([marked(new)], training=False).out_of_reach
    assert stored.coverage([marked(new), *train], training=False).out_of_reach == []


def test_training_cuts_other_words_alike_so_that_a_cut_gives_no_mention_away():
    task = NerTask.learn(CORPORA["Finnish"][0])
    assert task.examples([marked("[Oulu]ssa talossa")])[0].words == ("Oulu", "ssa", "talo", "ssa")


def test_a_corpus_of_characters_has_raw_text_cut_into_them():
    characters, gaps = [*"서울에2014년왔다"], [False, False, True, *[False] * 4, True, False, False]
    train = [document_of_words([TokenisedSentence(characters, [(range(2), "X")], gaps)], n) for n in range(5)]
    [words] = map(list, as_learnt(train).sentences(Document(text="부산은 1999년")))
    assert [end - start for start, end in words] == [1] * 8


def test_a_few_slips_teach_nothing(sample):
    assert Segmenter().fitted([*sample["train"], *CORPORA["Finnish"][0]]) == Segmenter()


def test_no_name_is_learnt():
    train = [
        *corpus("Seen: [{}]{} today.", ["Anna", "Eva", "Ida"], ["Berg", "[lund]", "s"]),
        *corpus("[Jo]hansson and [Wm. Okon] {}.", ["came", "left", "sat"]),
        *corpus("[Ng. later] {} Ng did, as Ng does.", ["came", "left"]),
        *CORPORA["Korean"][0],
    ]
    assert Segmenter().fitted(train).spec() == {"inner_cuts": ("**", "-s")}


def test_data_check_gives_the_share_that_raw_text_puts_out_of_reach(cli, write):
    train, dev = CORPORA["Finnish"][0], [marked("[Vaasa]ssa, [Vaasa]lle, [Pori] ja [Kemi]")]
    folder = write({"train": b"".join(map(to_line, train)), "dev": to_line(dev[0])})
    report = json.loads(cli("data", "check", folder / "train", folder / "dev", "--json").stdout)
    assert [each["unreachable"] for each in (*report["paths"].values(), report)] == [0, 0.25, 0.1]
    assert re.search(r"out of reach in raw text +50.0%", cli("data", "check", folder / "dev").stdout)
    assert unreachable_share([marked("It [hurt. Then] not.")], Segmenter()) == 1
