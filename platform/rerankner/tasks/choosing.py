"""Chooses a model's decoder on the dev split, which is searched once however many are tried."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from rerankner.corpus.document import Document
from rerankner.model.grammar import Example
from rerankner.model.search import Hypothesis, Reach, beam_search
from rerankner.model.team import ALONE, Team
from rerankner.scoring.confidence import Calibrator, judge
from rerankner.scoring.recall import Recalls
from rerankner.scoring.significance import paired_interval
from rerankner.tasks.decoding import Decoder
from rerankner.tasks.reranking.fitting import fit_reranker, out_of_fold
from rerankner.tasks.reranking.reranker import Reranker
from rerankner.tasks.trained import TrainedModel

BEST_READING = (Decoder(length_power=0), Decoder(length_power=1))
# For calibrated probabilities, the threshold that maximises F1 is half of that F1.
CONSENSUS = tuple(Decoder(threshold=threshold) for threshold in (0.5, 0.45, 0.4, 0.35, 0.3))


@dataclass(frozen=True)
class Choice:
    decoder: Decoder
    by_fold: list[Decoder]  # a stand-in for each fold of dev, whose combiner has not seen that fold
    answers: list[Document]  # theirs
    f1_by_decoder: dict[str, float]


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

    def choose(self, reranker: Reranker | None, consensus: bool) -> Choice:
        """The reranker, fitted anew, unless a plainer decoder beats it beyond dev's noise."""
        task, dev = self._model.task, self._dev
        scores = self.scores(self.calibrated(BEST_READING + CONSENSUS * consensus))
        f1, plain = {decoder.name: each["f1"] for decoder, each in scores.items()}, best(scores)
        if reranker is None:
            return Choice(plain, [plain], self.predict(plain), f1)
        decoder, by_fold = fit_reranker(task, dev, self.search, reranker)
        answers = self.predict(*by_fold)
        f1[decoder.name] = task.scores(dev, answers)["f1"]
        rival = Choice(plain, [plain], self.predict(plain), f1)
        if not task.traits.beam_gives_confidence:  # so it may lose its say in the answer, but never in the confidence
            unfiltered = [each.keeping(0) for each in by_fold]
            rival = Choice(decoder.keeping(0), unfiltered, self.predict(*unfiltered), f1)
        least_gain, _ = paired_interval(task.tallies(dev, answers), task.tallies(dev, rival.answers), task.f1_of)
        return rival if least_gain > 0 else Choice(decoder, by_fold, answers, f1)

    def recalls(self, by_fold: Sequence[Decoder]) -> Recalls:
        offered = self.predict(*(decoder.keeping(0) for decoder in by_fold))
        with_rivals = self.predict(*(decoder.offering_all() for decoder in by_fold))
        return Recalls.shown_by(self._dev, offered, with_rivals, self._model.task.singletons)

    def predict(self, *by_fold: Decoder) -> list[Document]:
        return out_of_fold(self._model.task, self._dev, self.search, by_fold)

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
