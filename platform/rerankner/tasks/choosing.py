"""Chooses a model's decoder on the dev split, which is searched once however many are tried."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from rerankner.corpus.document import Document
from rerankner.model.grammar import Example
from rerankner.model.search import Hypothesis, Reach, beam_search
from rerankner.model.team import ALONE, Team
from rerankner.scoring.confidence import Calibrator, judge
from rerankner.tasks.decoding import Decoder
from rerankner.tasks.trained import TrainedModel

BEST_READING = (Decoder(length_power=0), Decoder(length_power=1))
# For calibrated probabilities, the threshold that maximises F1 is half of that F1.
CONSENSUS = tuple(Decoder(threshold=threshold) for threshold in (0.5, 0.45, 0.4, 0.35, 0.3))


class DevBeams:
    def __init__(
        self,
        model: TrainedModel,
        dev: Sequence[Document],
        on_batch: Callable[[int], None],
        with_evidence: bool = False,
        team: Team = ALONE,
    ) -> None:
        self._model, self._dev, self._on_batch = model, dev, on_batch
        self._with_evidence, self._team = with_evidence, team
        self._searched: dict[Example, list[Hypothesis]] = {}

    def predict(self, decoder: Decoder) -> list[Document]:
        return list(self._model.task.predict(self._dev, self.search, decoder))

    def scores(self, decoders: Iterable[Decoder]) -> dict[Decoder, dict[str, float]]:
        return {decoder: self._model.task.scores(self._dev, self.predict(decoder)) for decoder in decoders}

    def calibrated(self, decoders: Iterable[Decoder]) -> list[Decoder]:
        """The calibrator learns from every mention that any threshold could keep, the unlikely ones too."""
        calibrator = Calibrator.fit(judge(self._dev, self.predict(Decoder(threshold=0))))
        return [replace(decoder, calibrator=calibrator) for decoder in decoders]

    def search(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        new = [example for example in dict.fromkeys(examples) if example not in self._searched]
        self._searched.update(zip(new, self._team.map(self._search_share, new), strict=True))
        return [self._searched[example] for example in examples]

    def _search_share(self, examples: Sequence[Example]) -> list[list[Hypothesis]]:
        def on_batch(done: int) -> None:
            self._on_batch(done * self._team.size)

        return beam_search(self._model.network, examples, self._model.beams, on_batch, Reach(), self._with_evidence)


def best(scores: dict[Decoder, dict[str, float]]) -> Decoder:
    """A tie goes to the earlier."""
    return max(scores, key=lambda decoder: scores[decoder]["f1"])
