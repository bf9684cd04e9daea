"""A model folder's tokenizer, read without transformers."""

import json
from functools import partial
from pathlib import Path

from tokenizers import Tokenizer

from rerankner.model.subwords import Vocabulary

FILES = ("tokenizer.json", "tokenizer_config.json")


def read_vocabulary(folder: Path) -> Vocabulary:
    rules, settings = ((folder / name).read_text(encoding="utf-8") for name in FILES)
    tokenizer = Tokenizer.from_str(rules)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True
    named = (json.loads(settings).get(name) for name in ("unk_token", "pad_token"))
    unknown = next(filter(None, (tokenizer.token_to_id(token) for token in named if token)), 0)
    wrapped = tokenizer.encode("a")
    return Vocabulary(partial(_split, tokenizer), wrapped.ids, wrapped.special_tokens_mask, unknown)


def _split(tokenizer: Tokenizer, words: list[str]) -> list[list[int]]:
    encoded, split = (
        tokenizer.encode(words, is_pretokenized=True, add_special_tokens=False),
        [list[int]() for _ in words],
    )
    for word, id in zip(encoded.word_ids, encoded.ids, strict=True):
        split[word or 0].append(id)
    return split
