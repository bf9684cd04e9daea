"""Finds a pretrained backbone, pins its revision, and loads it with its tokenizer."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError
from transformers import (
    AutoConfig,
    AutoModel,
    AutoTokenizer,
    BertConfig,
    BertTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.models.auto.tokenization_auto import get_tokenizer_config
from transformers.utils import logging as transformers_logging

from rerankner._checksums import checksum_of, fingerprint
from rerankner._errors import InputError
from rerankner.network.subwords import Vocabulary

_T = TypeVar("_T")
_VOCABULARY = 30_000
_WEIGHTS = ("model.safetensors", "pytorch_model.bin", "model.safetensors.index.json", "pytorch_model.bin.index.json")
_TOKENIZER_SETTINGS = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_BERTS_KEYS = {"hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size", "type_vocab_size"}
_ADVICE = "Set model.backbone to the name of a text model on huggingface.co, or to a folder that holds one."
_CASED_SHARE = 0.01  # an uncased vocabulary has capitals in its special tokens alone


@dataclass(frozen=True)
class Backbone:
    name: str
    revision: str  # the hub's commit, or a checksum of the folder
    model_type: str
    files: str | None = None  # a checksum of those that it is loaded from, if a commit has others too
    layers: int | None = None  # the first so many are kept

    @property
    def checksum(self) -> str:
        return (self.files or self.revision) + (f" in {self.layers} layers" if self.layers else "")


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
        return Backbone(name, pinned, _read_config(folder, trust_remote_code=False).model_type)
    except Exception as error:  # the hub's client and transformers share no base class of errors
        raise InputError(f"Cannot find the backbone {name!r}: {_first_line(error)}. {_ADVICE}") from None


def known_by_files(backbone: Backbone, pretrained: bool) -> Backbone:
    """So that a commit which changes only the model card trains nothing again. No weights are downloaded."""
    if pretrained and not (weights := _weights_checksum(backbone)):
        raise InputError(f"The backbone {backbone.name!r} has no weights: none of {', '.join(_WEIGHTS)}. {_ADVICE}")
    if Path(backbone.name).is_absolute():
        return backbone
    names = [*_TOKENIZER_SETTINGS, *_tokenizer(backbone).vocab_files_names.values()] if pretrained else []
    files = {name: checksum_of(path) for name in ("config.json", *names) if (path := _local_file(backbone, name))}
    return replace(backbone, files=fingerprint([files, pretrained and weights]))


def _weights_checksum(backbone: Backbone) -> str | None:
    """The commit stands for weights in shards, and for any that a hub cannot be asked about."""
    on_hub = not Path(backbone.name).is_absolute()
    for name in _WEIGHTS:
        if path := _local_file(backbone, name):
            return checksum_of(path) if on_hub and "index" not in name else backbone.revision
    for name in _WEIGHTS if on_hub else ():
        try:  # a large file's ETag is its SHA-256
            etag = get_hf_file_metadata(hf_hub_url(backbone.name, name, revision=backbone.revision)).etag
            return etag if "index" not in name else backbone.revision
        except EntryNotFoundError:
            continue
        except Exception:  # the hub's client has no one base class of errors
            return backbone.revision
    return None


def _local_file(backbone: Backbone, name: str) -> Path | None:
    if (folder := Path(backbone.name)).is_absolute():
        return folder / name if (folder / name).is_file() else None
    cached = try_to_load_from_cache(backbone.name, name, revision=backbone.revision)
    return Path(cached) if isinstance(cached, str) else None


def _tokenizer(backbone: Backbone) -> PreTrainedTokenizerBase:
    with _loading(backbone):
        config = _config(backbone, attention_dropout=True)
        return _cache_first(pretrained_tokenizer, backbone.name, config=config, **_pin(backbone))


@contextmanager
def _loading(backbone: Backbone) -> Iterator[None]:
    transformers_logging.set_verbosity_error()  # it would list the pretraining heads that we leave behind
    transformers_logging.disable_progress_bar()
    try:
        yield
    except Exception as error:
        raise InputError(f"Cannot load the backbone {backbone.name!r}: {_first_line(error)}. {_ADVICE}") from None


def load_backbone(
    backbone: Backbone, attention_dropout: bool = True
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    tokenizer = _tokenizer(backbone)
    with _loading(backbone):
        options = {"config": _config(backbone, attention_dropout), "dtype": torch.float32, **_pin(backbone)}
        model, report = _cache_first(AutoModel.from_pretrained, backbone.name, output_loading_info=True, **options)
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise InputError(
            f"The backbone {backbone.name!r} lacks {len(missing)} weights, such as {missing[0]}. {_ADVICE}"
        )
    return model, tokenizer


def untrained_backbone(
    backbone: Backbone, words: Iterable[str], attention_dropout: bool = True
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """The same shape with random weights. Its vocabulary is that of these words, since a pretrained one knows more."""
    config, tokenizer = shape_of(backbone, words, attention_dropout)
    return AutoModel.from_config(config, dtype=torch.float32), tokenizer


def shape_of(
    backbone: Backbone, words: Iterable[str] | None, attention_dropout: bool
) -> tuple[Any, PreTrainedTokenizerBase]:
    """Its configuration and tokenizer. With words, those of an untrained one."""
    config = _config(backbone, attention_dropout)
    if words is None:
        return config, _tokenizer(backbone)
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    reader = BertTokenizer(vocab={piece: id for id, piece in enumerate(special)}).backend_tokenizer
    text = reader.normalizer.normalize_str(" ".join(words))
    counts = Counter(word for word, _ in reader.pre_tokenizer.pre_tokenize_str(text))
    letters = [prefix + letter for letter in sorted(set("".join(counts))) for prefix in ("", "##")]
    common = [word for word, count in counts.most_common(_VOCABULARY) if count > 1]
    pieces = dict.fromkeys([*special, *letters, *common])
    config.update({"vocab_size": len(pieces), "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3})
    config.update({"pretrained": False})
    return config, BertTokenizer(vocab={piece: id for id, piece in enumerate(pieces)})


def is_pretrained(model: PreTrainedModel) -> bool:
    return bool(getattr(model.config, "pretrained", True))


def _config(backbone: Backbone, attention_dropout: bool) -> Any:
    config = _cache_first(_read_config, backbone.name, **_pin(backbone))
    for name in () if attention_dropout else ("attention_probs_dropout_prob", "attention_dropout"):
        if hasattr(config, name):
            setattr(config, name, 0.0)
    return with_layers(config, backbone.layers)


def with_layers(config: Any, layers: int | None) -> Any:
    if layers:
        config.num_hidden_layers = layers
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[:layers]
    return config


def cut(backbone: Backbone, layers: int | None, folder: Path | None = None) -> Backbone:
    """To that many layers. `folder` has its configuration, if its name is not a backbone's."""
    if layers is None:
        return backbone
    depth = _config(replace(backbone, name=str(folder or backbone.name)), attention_dropout=True).num_hidden_layers
    if layers > depth:
        raise InputError(f"model.layers is {layers}, but the encoder of {backbone.name!r} has only {depth}.")
    return replace(backbone, layers=layers) if layers < depth else backbone


def _read_config(name: str | Path, **options: Any) -> Any:
    """BERTs from before transformers, such as BioBERT, do not name their type."""
    given, _ = PreTrainedConfig.get_config_dict(name, **options)
    if "model_type" not in given and given.keys() >= _BERTS_KEYS:
        return BertConfig.from_dict(given)
    return AutoConfig.from_pretrained(name, **options)


def _pin(backbone: Backbone) -> dict[str, Any]:
    return {"trust_remote_code": False} | ({} if Path(backbone.name).is_absolute() else {"revision": backbone.revision})


def _cache_first(fetch: Callable[..., _T], *arguments: Any, **options: Any) -> _T:
    try:
        return fetch(*arguments, local_files_only=True, **options)
    except (OSError, ValueError):
        return fetch(*arguments, **options)


def _checksum(folder: Path) -> str:
    suffixes = (".bin", ".codes", ".json", ".model", ".safetensors", ".txt")
    return fingerprint({path.name: checksum_of(path) for path in folder.iterdir() if path.suffix in suffixes})


def _first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")


def load_tokenizer(name: str | Path, **options: Any) -> PreTrainedTokenizerBase:
    """As it was saved, which is how a trained model needs it."""
    tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True, **options)
    # Given no files, transformers builds one that knows only its special tokens, and perhaps the mark of a space.
    if not tokenizer.get_vocab().keys() - {*tokenizer.all_special_tokens, *tokenizer.get_added_vocab(), "▁"}:
        raise FileNotFoundError("it has no tokenizer files")
    return tokenizer


def pretrained_tokenizer(name: str, **options: Any) -> PreTrainedTokenizerBase:
    """As the backbone was pretrained with it."""
    tokenizer = load_tokenizer(name, **options)
    # BERT's lower-cases unless a file says not to, and BioBERT comes with no such file.
    if getattr(tokenizer, "do_lower_case", False) and _is_cased(tokenizer):
        where = {key: options[key] for key in ("revision", "local_files_only") if key in options}
        if "do_lower_case" not in get_tokenizer_config(name, **where):
            tokenizer = load_tokenizer(name, do_lower_case=False, **options)
    # ModernBERT's ignores add_prefix_space, and would read every word as the rest of the one before.
    splitter = getattr(getattr(tokenizer, "backend_tokenizer", None), "pre_tokenizer", None)
    if splitter is not None and getattr(splitter, "add_prefix_space", None) is False:
        splitter.add_prefix_space = True
    return tokenizer


def vocabulary_of(tokenizer: PreTrainedTokenizerBase) -> Vocabulary:
    wrapped, unknown = tokenizer("a", return_special_tokens_mask=True), tokenizer.unk_token_id or tokenizer.pad_token_id
    return Vocabulary(partial(_split, tokenizer), wrapped["input_ids"], wrapped["special_tokens_mask"], unknown or 0)


def _split(tokenizer: PreTrainedTokenizerBase, words: list[str]) -> list[list[int]]:
    options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
    return list(tokenizer([[word] for word in words], is_split_into_words=True, **options)["input_ids"])


def _is_cased(tokenizer: PreTrainedTokenizerBase) -> bool:
    pieces = tokenizer.get_vocab().keys() - tokenizer.all_special_tokens
    return sum(piece != piece.lower() for piece in pieces) > _CASED_SHARE * len(pieces)
