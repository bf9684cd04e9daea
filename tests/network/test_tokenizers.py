"""Tiny stand-ins with the files of the encoders that people use."""

import json
import shutil

import pytest
import sentencepiece
import torch
import transformers

from rerankner import Document, InputError
from rerankner.model.trained import TrainedModel
from rerankner.network.modules.backbone import find_backbone, known_by_files, load_backbone
from rerankner.network.modules.small import SmallPointer
from rerankner.tasks.entities.task import NerTask

SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
HALVES = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64}
SENTENCEPIECES = {
    "deberta-v2": ("spm.model", SIZES),
    "t5": ("spiece.model", {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 1, "num_heads": 2}),
    "mbart": ("sentencepiece.bpe.model", HALVES),
}


def save(folder, kind, **sizes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, vocab_size=1000, **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(folder)


def pieces(folder, *words):
    """Of each word, as a model on this backbone reads it, which saving and loading it must not change."""
    network = SmallPointer(*load_backbone(find_backbone(str(folder))), ["A"])
    TrainedModel(network, NerTask(["A"]), beams=1).save(folder.parent / "trained")
    model = TrainedModel.load(folder.parent / "trained")
    assert len(list(model.predict([Document(text=" ".join(words))]))) == 1
    ids = [network.subwords.of_word(word) for word in words]
    assert [model.network.subwords.of_word(word) for word in words] == ids
    return [network.tokenizer.convert_ids_to_tokens(each) for each in ids]


@pytest.mark.parametrize("kind", SENTENCEPIECES)
def test_a_sentencepiece_model_is_read_and_its_absence_is_noticed(kind, sample, tmp_path):
    file, sizes = SENTENCEPIECES[kind]
    save(folder := tmp_path / kind, kind, **sizes)
    with pytest.raises(InputError, match="no tokenizer files"):
        load_backbone(find_backbone(str(folder)))

    special = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1} if kind == "t5" else {}
    if kind == "deberta-v2":
        names = {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]", "unk": "[UNK]"}
        special = {f"{role}_id": id for id, role in enumerate(names)} | {f"{r}_piece": n for r, n in names.items()}
    with (folder / file).open("wb") as model:
        texts = (document.text for document in sample["train"])
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=texts, model_writer=model, vocab_size=400, minloglevel=2, num_threads=1, **special
        )
    assert pieces(folder, "pain") == [["▁pain"]]


def test_modernbert_reads_a_word_with_the_space_before_it(backbones, tmp_path):
    ids = {f"{name}_token_id": id for name, id in (("bos", 0), ("cls", 0), ("pad", 1), ("eos", 2), ("sep", 2))}
    save(folder := tmp_path / "modernbert", "modernbert", **SIZES, **ids)
    shutil.copy(backbones["roberta"] / "tokenizer.json", folder)
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "<pad>", "unk_token": "<unk>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    assert pieces(folder, "pain") == [["Ġpain"]]


@pytest.mark.parametrize(
    ("words", "settings", "expected"),
    [(["pain", "Pain"], None, "Pain"), (["pain"], None, "pain"), (["pain", "Pain"], {"do_lower_case": True}, "pain")],
)
def test_a_bert_from_before_transformers_keeps_the_case_that_its_vocabulary_has(tmp_path, words, settings, expected):
    save(folder := tmp_path / "biobert", "bert", **SIZES)
    torch.save(transformers.AutoModel.from_pretrained(folder).state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    (folder / "config.json").write_text(json.dumps({**SIZES, "vocab_size": 1000, "type_vocab_size": 2}))
    (folder / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", *words]))
    if settings:
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    known_by_files(find_backbone(str(folder)), pretrained=True)
    assert pieces(folder, "Pain") == [[expected]]


def test_a_dry_run_refuses_a_backbone_with_no_weights_unless_it_needs_none(backbones, write_job, cli, tmp_path):
    folder = shutil.copytree(backbones["bert"], tmp_path / "bert", ignore=shutil.ignore_patterns("*.safetensors"))
    command = ("run", write_job(tmp_path, model={"backbone": str(folder)}), "--dry-run", "--workspace", tmp_path / "ws")
    assert "has no weights" in str(cli(*command).exception)
    assert cli(*command, "--set", "model.track=closed").exit_code == 0
