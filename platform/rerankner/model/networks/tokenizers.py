"""Loads a backbone's tokenizer, and mends what transformers gets wrong without a word."""

from functools import partial
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer, PreTrainedTokenizerBase
from transformers.models.auto.tokenization_auto import get_tokenizer_config

from rerankner.model.subwords import Vocabulary

_CASED_SHARE = 0.01  # an uncased vocabulary has capitals in its special tokens alone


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
