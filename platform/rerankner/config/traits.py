"""What is known of each task before there is any data."""

from dataclasses import dataclass
from typing import Literal

Output = Literal["concepts", "attributes", "relations"]  # what a model of entities may give besides mentions


@dataclass(frozen=True, kw_only=True)
class Traits:
    layer: Literal["entities", "coreference"]  # which to read, of a file that has both
    unit: str = "sentences"  # what its examples are called
    sentences_an_example: int = 1  # a preset's batch size counts sentences
    has_cues: bool = False  # whether its grammar gives them
    attention_dropout: bool = True  # it rules out the fused kernel on a CPU, which long inputs cannot afford


TRAITS = {
    "ner": Traits(layer="entities"),
    "coref": Traits(
        layer="coreference",
        unit="windows",
        sentences_an_example=8,
        has_cues=True,
        attention_dropout=False,
    ),
}
