"""Finds a pretrained backbone, pins its revision, and loads it."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoConfig, AutoModel, AutoTokenizer, BertTokenizer, PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import logging as transformers_logging

from rerankner._errors import InputError

_T = TypeVar("_T")
_VOCABULARY = 30_000
_ADVICE = "Set model.backbone to the name of a text model on huggingface.co, or to a folder that holds one."


@dataclass(frozen=True)
class Backbone:
    name: str
    revision: str  # the hub's commit, or a checksum of the folder
    model_type: str

    @property
    def checksum(self) -> str:
        return self.revision


def find_backbone(name: str, revision: str | None = None) -> Backbone:
    """A copy in the Hugging Face cache is used as it is, so a finished job stays finished when the hub moves on."""
    folder = Path(name)
    try:
        if folder.is_absolute():
            if not (folder / "config.json").is_file():
                raise FileNotFoundError("it is not a folder with a config.json in it")
            pinned = _checksum(folder)
        else:
            folder = Path(_cache_first(hf_hub_download, name, "config.json", revision=revision)).parent
            pinned = folder.name
        return Backbone(name, pinned, AutoConfig.from_pretrained(folder, trust_remote_code=False).model_type)
    except Exception as error:  # the hub's client and transformers share no base class of errors
        raise InputError(f"Cannot find the backbone {name!r}: {_first_line(error)}. {_ADVICE}") from None


def load_backbone(
    backbone: Backbone, attention_dropout: bool = True
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    transformers_logging.set_verbosity_error()  # it would list the pretraining heads that we leave behind
    transformers_logging.disable_progress_bar()
    pin = _pin(backbone)
    try:
        tokenizer = _cache_first(load_tokenizer, backbone.name, **pin)
        pin["config"] = _config(backbone, attention_dropout)
        model, report = _cache_first(
            AutoModel.from_pretrained, backbone.name, dtype=torch.float32, output_loading_info=True, **pin
        )
    except Exception as error:
        raise InputError(f"Cannot load the backbone {backbone.name!r}: {_first_line(error)}. {_ADVICE}") from None
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise InputError(
            f"The backbone {backbone.name!r} lacks {len(missing)} weights, such as {missing[0]}. {_ADVICE}"
        )
    return model, tokenizer


def untrained_backbone(
    backbone: Backbone, words: Iterable[str], attention_dropout: bool = True
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """The same shape with random weights. Its vocabulary is that of these words, since a pretrained one knows more."""
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    reader = BertTokenizer(vocab={piece: id for id, piece in enumerate(special)}).backend_tokenizer
    text = reader.normalizer.normalize_str(" ".join(words))
    counts = Counter(word for word, _ in reader.pre_tokenizer.pre_tokenize_str(text))
    letters = [prefix + letter for letter in sorted(set("".join(counts))) for prefix in ("", "##")]
    common = [word for word, count in counts.most_common(_VOCABULARY) if count > 1]
    pieces = dict.fromkeys([*special, *letters, *common])
    tokenizer = BertTokenizer(vocab={piece: id for id, piece in enumerate(pieces)})

    config = _config(backbone, attention_dropout)
    config.update({"vocab_size": len(pieces), "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3})
    config.update({"pretrained": False})
    return AutoModel.from_config(config, dtype=torch.float32), tokenizer


def is_pretrained(model: PreTrainedModel) -> bool:
    return bool(getattr(model.config, "pretrained", True))


def _config(backbone: Backbone, attention_dropout: bool) -> Any:
    config = _cache_first(AutoConfig.from_pretrained, backbone.name, **_pin(backbone))
    for name in () if attention_dropout else ("attention_probs_dropout_prob", "attention_dropout"):
        if hasattr(config, name):
            setattr(config, name, 0.0)
    return config


def _pin(backbone: Backbone) -> dict[str, Any]:
    return {"trust_remote_code": False} | ({} if Path(backbone.name).is_absolute() else {"revision": backbone.revision})


def load_tokenizer(name: str | Path, **options: Any) -> PreTrainedTokenizerBase:
    tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True, **options)
    # Given no files, transformers builds a tokenizer that knows no words, and says nothing.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise FileNotFoundError("it has no tokenizer files")
    return tokenizer


def _cache_first(fetch: Callable[..., _T], *arguments: Any, **options: Any) -> _T:
    try:
        return fetch(*arguments, local_files_only=True, **options)
    except (OSError, ValueError):
        return fetch(*arguments, **options)


def _checksum(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in (".bin", ".codes", ".json", ".model", ".safetensors", ".txt"):
            with path.open("rb") as file:
                digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
