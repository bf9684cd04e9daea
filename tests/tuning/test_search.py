from functools import partial
from types import SimpleNamespace

from rerankner.training.fit import Scored
from rerankner.tuning.search import Leaders


def test_two_points_that_are_one_trial_count_once_and_keep_their_weights():
    emptied, leaders = [], Leaders(2)
    good, fair, poor = (
        SimpleNamespace(folder=SimpleNamespace(empty=partial(emptied.append, f1)), summary=Scored({"f1": f1}))
        for f1 in (0.9, 0.8, 0.7)
    )
    for number, trial in ((3, good), (2, poor), (1, good), (4, fair)):
        leaders.add(number, trial)
    assert (list(leaders.trials), emptied) == ([1, 4], [0.7])
