"""What is particular to one annotation tool's files."""

import json

import pytest

from rerankner import InputError
from rerankner.corpus.chains import chains

API = "de.tudarmstadt.ukp.dkpro.core.api"
WEBANNO = f"""\
#FORMAT=WebAnno TSV 3.3
#T_SP={API}.lexmorph.type.pos.POS|PosValue
#T_SP={API}.ner.type.NamedEntity|identifier|value
#T_SP=webanno.custom.Feeling|
#T_CH={API}.coref.type.CoreferenceLink|referenceRelation|referenceType


#Text=😊 Ada Renwick met anti-Oslo fans.
1-1 0-2 😊 SYM _ _ * _ _
1-2 3-6 Ada NNP *[1] FULL\\_NAME[1] _ *->1-1 *[1]
1-3 7-14 Renwick NNP *[1] FULL\\_NAME[1] _ *->1-1 *[1]
1-4 15-18 met VBD _ _ _ _ _
1-5 19-28 anti-Oslo JJ _ _ _ _ _
1-5.1 24-28 Oslo _ Q585 LOC _ _ _

#Text=She a\\_b
2-1 30-33 She PRP _ _ _ *->1-2 *[1]
2-2 34-37 a\\_b X _ _ _ _ _
"""
WEBANNO = "".join(line.replace(" ", "\t") if line[0].isdigit() else line for line in WEBANNO.splitlines(keepends=True))


def found(document):
    return [(mention.label, mention.text) for mention in document.mentions]


def texts(document):
    return [[mention.text for mention in chain] for chain in chains(document.mentions)]


def test_webanno_has_layers_escapes_parts_of_tokens_and_utf16_offsets(read):
    [document], [warning] = read(WEBANNO)
    assert document.text == "😊 Ada Renwick met anti-Oslo\n She a_b"
    assert found(document) == [("Feeling", "😊"), ("FULL_NAME", "Ada Renwick"), ("LOC", "Oslo")]
    assert "`layer`" in warning
    assert texts(read(WEBANNO, layer="coreference")[0][0]) == [["Ada Renwick", "She"]]
    assert found(read(WEBANNO, tag_columns=[7])[0][0]) == [("Feeling", "😊")]
    with pytest.raises(InputError, match="line 12: expected 9 columns"):
        read(WEBANNO.replace("15-18", "15"))


def test_an_inception_project_has_a_file_for_each_annotator(write, read_at):
    files = {"annotation/a.txt/ann.tsv": WEBANNO, "annotation/a.txt/bo.tsv": WEBANNO.replace("LOC", "ORG")}
    with pytest.raises(InputError, match=r"the document a\.txt has annotations that disagree, as on LOC 'Oslo'"):
        read_at(write(files))


def conllu(*rows, fields="eid-etype-head-other"):
    lines = (f"{id}\t{word}" + "\t_" * 7 + f"\t{(misc and 'Entity=' + misc) or '_'}\n" for id, word, misc in rows)
    return f"# newdoc id = d\n# global.Entity = {fields}\n" + "".join(lines)


def test_corefud_has_discontinuous_mentions_zeros_and_ranges_of_words(read):
    content = conllu(
        *[("1", "hip", "(e1[1/2]-sign-1-)"), ("2-3", "and", ""), ("2", "an", ""), ("3", "d", "")],
        *[("4", "pain", "(e1[2/2]-sign-1-)"), ("4.1", "_", "(e1-sign-1-)"), ("5", "it", "(e1-sign-1-)")],
    )
    [document], [warning] = read(content)
    assert (document.id, texts(document), "(zeros), left out: 1" in warning) == ("d", [["hip pain", "it"]], True)
    assert found(read(content, layer="entities")[0][0]) == [("sign", "hip pain"), ("sign", "it")]


def test_corefud_declares_the_order_of_its_fields(read):
    rows = [("1", "Ada", "(person-7-new"), ("2", "Renwick", "7)"), ("3", "she", "(person-7-giv)")]
    assert texts(read(conllu(*rows, fields="entity-GRP-infstat"))[0][0]) == [["Ada Renwick", "she"]]
    with pytest.raises(InputError, match="line 3: a mention of 7 is never closed in the document d"):
        read(conllu(rows[0], fields="entity-GRP-infstat"))
    with pytest.raises(InputError, match=r"line 3: 7\) closes no mention"):
        read(conllu(rows[1]))


def test_marks_nest_and_other_brackets_are_text(read):
    [document], _ = read("[[Tarnwick](LOC) College](ORG) [sic] has [a site](https://example.org) :]")
    assert document.text == "Tarnwick College [sic] has [a site](https://example.org) :]"
    assert found(document) == [("LOC", "Tarnwick"), ("ORG", "Tarnwick College")]
    with pytest.raises(InputError, match="line 2: '<PER>' is not closed"):
        read("<PER>Ada</PER> left\n<PER>Oren too")


def test_marked_prose_with_the_word_i_is_not_tag_columns(read):
    assert found(read("Can I fly to [Oslo](LOC)\nMay I go\n")[0][0]) == [("LOC", "Oslo")]


def test_prodigy_counts_what_was_not_accepted_and_a_yes_or_no_answer_is_unfinished(read):
    task = {"text": "Ada met Bo", "spans": [{"start": 0, "end": 3, "label": "PER"}], "_view_id": "ner"}
    content = "\n".join(json.dumps(task | {"answer": each}) for each in ("accept", "reject"))
    with pytest.raises(InputError, match=r"line 1: the text has a yes-or-no answer.*`missing_annotations`"):
        read(content)
    documents, warnings = read(content, missing_annotations="keep")
    assert [found(document) for document in documents] == [[("PER", "Ada")]]
    assert [warning[:17] for warning in warnings] == ["Texts whose annot", "Tasks that were r"]


@pytest.mark.parametrize(
    "content",
    [
        '{"content": "Ada", "annotation": null}',
        '{"text": "Ada", "_task_hash": 1}',
        'annotation_id,annotator,label,text\n,,,Ada\n1,1,"[{""start"":0,""end"":2,""labels"":[""PER""]}]",Bo\n',
    ],
    ids=["dataturks", "prodigy", "label-studio"],
)
def test_a_text_that_nobody_opened_is_not_one_without_entities(read, content):
    with pytest.raises(InputError, match="`missing_annotations`"):
        read(content)
    documents, [warning] = read(content, missing_annotations="skip")
    assert ("Ada" in [document.text for document in documents], "skipped: 1" in warning) == (False, True)


def test_bigbio_has_chains(read):
    entities = [
        {"id": i, "type": "PER", "text": [t], "offsets": [s]} for i, t, s in (("a", "Bo", [0, 2]), ("b", "he", [4, 6]))
    ]
    passages = [{"text": ["Bo, he"], "offsets": [[0, 6]]}]
    content = json.dumps({"passages": passages, "entities": entities, "coreferences": [{"entity_ids": ["a", "b"]}]})
    assert texts(read(content, layer="coreference")[0][0]) == [["Bo", "he"]]


def test_pairs_in_python_are_never_run(read, tmp_path):
    with pytest.raises(InputError, match="neither JSON nor a plain Python value"):
        read(f"DATA = [('Ada', open({str(tmp_path / 'made')!r}, 'w'))]")
    assert not (tmp_path / "made").exists()
