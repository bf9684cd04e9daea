"""Every mention that a fold's model would consider, in the documents that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass

from rerankner.backends.workspace.folders import Part
from rerankner.corpus.document import Document, Mention
from rerankner.stages.data.folds import Fold
from rerankner.stages.data.stored import StoredDocuments, StoredExamples
from rerankner.tasks.choosing import DevBeams
from rerankner.tasks.decoding import Decoder
from rerankner.tasks.reranking.fitting import fit_reranker
from rerankner.tasks.reranking.lexicon import Lexicon
from rerankner.tasks.reranking.reranker import Reranker, overlaps_in
from rerankner.tasks.trained import TrainedModel


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    model: Part
    fold: Fold
    train: StoredExamples
    dev: StoredDocuments
    documents: Sequence[Document]

    def offered(self) -> list[Sequence[Mention]]:
        """Its confidence is fitted on dev, as `select` would."""
        seen, dev = self.fold.training(self.train.read()), self.dev.read()
        with self.model.open() as folder:
            model = TrainedModel.load(folder)
        model.task = task = self.train.task.for_raw_text(seen, rerank=bool(model.network.scorer))
        beams = DevBeams(model, dev, lambda done: None, with_evidence=True)
        if model.network.scorer:
            overlaps = overlaps_in(example.grammar.entities(example.target) for example in seen)
            lexicon = Lexicon.learn(seen, len(task.labels))  # which is never stored
            decoder, _ = fit_reranker(task, dev, beams.search, Reranker((), overlaps, None, lexicon))
        else:
            [decoder] = beams.calibrated([Decoder()])
        return [each.mentions or () for each in model.predict(self.documents, decoder.offering_all())]
