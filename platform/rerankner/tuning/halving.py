"""Asynchronous successive halving (ASHA; Li et al. 2020): which trials are not worth their remaining epochs.

Tune's own keeps its rungs in memory, and so forgets them when a search resumes. This needs only the trials' curves.
"""

from collections.abc import Iterable

from rerankner.tuning.trial_log import TrialRecord

_FIRST_RUNG = 8  # is at this fraction of the epochs, and each later one at twice the last
_NOISE = 0.03  # one epoch's dev F1 may be off by this much, and the middle of several rivals' by less
_LEAST_F1 = 0.05  # below it nothing has been learned yet, and being ahead is chance


def falls_behind(trial: TrialRecord, others: Iterable[TrialRecord], keep: int = 1) -> bool:
    """Whether its best so far is outside the better half of what trials had at its last rung, and of the `keep` best.

    It is asked between rungs too, since a trial that got to one first had nothing to be compared with.
    """
    first = max(1, trial.epochs // _FIRST_RUNG)
    if len(trial.curve) < first:
        return False
    rung, rivals = first << ((len(trial.curve) // first).bit_length() - 1), []
    for other in others:
        # The learning rate follows the share of the epochs that is done, and so does F1.
        as_far = rung * other.epochs // trial.epochs
        if as_far and (other.state == "finished" or (other.state != "failed" and len(other.curve) >= as_far)):
            rivals.append(max(other.curve[:as_far]))
    ahead = sum(f1 > max(trial.f1 + _NOISE / len(rivals) ** 0.5, _LEAST_F1) for f1 in rivals)
    return ahead >= max(keep, len(rivals) / 2)
