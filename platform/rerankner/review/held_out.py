"""Every mention that a fold's model would consider, in the documents that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass

from rerankner.backends.workspace.folders import Part
from rerankner.corpus.document import Document, Mention
from rerankner.model.trained import TrainedModel
from rerankner.rerank.lexicon import Lexicon
from rerankner.training.folds import Fold
from rerankner.training.tables import StoredDocuments, StoredExamples


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    model: Part
    fold: Fold
    train: StoredExamples
    dev: StoredDocuments
    documents: Sequence[Document]

    def offered(self) -> list[Sequence[Mention]]:
        with self.model.open() as folder:
            model = TrainedModel.load(folder)
        if model.network.scorer:  # a lexicon is safe here, since it is never stored
            model.use_lexicon(Lexicon.learn(self.fold.training(self.train.read()), len(model.task.labels)))
            model.fit_policy(self.dev.read())
        return [each.mentions or () for each in model.predict(self.documents, model.policy.keeping_rivals())]
