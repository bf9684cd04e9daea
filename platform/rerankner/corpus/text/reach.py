"""How many of a corpus's mentions no model could find in raw text, because words or sentences are cut elsewhere."""

from collections.abc import Sequence
from dataclasses import replace

from rerankner.corpus.document import Document, word_indices
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.corpus.text.words import learn_joins

_SAMPLE = 2_000_000  # characters


def as_learnt(train: Sequence[Document]) -> Segmenter:
    """As a model that is trained on these documents would cut raw text."""
    segmenter = Segmenter().fitted(train)
    sentences = (
        [document.text[start:end] for start, end in words]
        for document in _sample(train)
        for words in segmenter.sentences(document, document.mentions or ())
    )
    return replace(segmenter, joins=learn_joins(sentences))


def unreachable_share(documents: Sequence[Document], segmenter: Segmenter) -> float:
    """Of the mentions, once the documents' own tokens and sentences are taken away."""
    mentions = reached = 0
    for document in _sample([each for each in documents if each.mentions]):
        waiting = sorted(document.mentions or (), reverse=True)
        mentions += len(waiting)
        for words in map(list, segmenter.sentences(Document(text=document.text))):
            while waiting and waiting[-1].spans[0][0] < words[-1][1]:
                reached += word_indices(words, waiting.pop()) is not None
    return (mentions - reached) / (mentions or 1)


def _sample(documents: Sequence[Document]) -> Sequence[Document]:
    return documents[:: sum(len(document.text) for document in documents) // _SAMPLE + 1]
