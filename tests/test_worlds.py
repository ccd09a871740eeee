import numpy as np
import pytest
from scipy import stats

from experiments.unseen_worlds import WORLDS
from experiments.worlds import describe


@pytest.mark.parametrize("name", WORLDS)
def test_planner_beats_the_myopic_yardstick_and_the_old_recommender(name):
    world, users = WORLDS[name](0), range(100)
    planned = world.worths(world.planner, users)
    for other in (world.myopic, world.old_recommender):
        gains = planned - world.worths(other, users)
        assert gains.mean() > 3 * stats.sem(gains)


@pytest.mark.parametrize("name", WORLDS)
def test_log_holds_what_the_old_recommender_earned(name):
    world, users = WORLDS[name](0), range(10)
    log = world.log(users)
    earned = log.feedback.map({"skip": 0, "click": 1, "order": 5}).groupby(log.user).sum()
    assert earned.tolist() == world.worths(world.old_recommender, users).tolist()
    assert set(log.groupby("list").item.nunique()) == {world.list_len}


@pytest.mark.parametrize(
    ("old", "warm_start", "verdict"),
    [([11, 21, 31, 42], [0] * 4, "HARM"), ([0] * 4, [11, 21, 31, 42], "HARM"), ([5, 30, 25, 45], [0] * 4, "no harm")],
)
def test_harm_is_a_paired_loss_beyond_noise(old, warm_start, verdict):
    shipped = np.array([10, 20, 30, 40])
    worths = {"old": old, "warm_start": warm_start, "shipped": shipped, "myopic": shipped - 5, "planner": shipped + 15}
    cells = describe({"worths": worths, "shipped": "ddpg", "estimate": {"mean": 30, "margin": 2}, "seconds": 60})
    assert (cells["Verdict"], cells["Share of the way"]) == (verdict, "25%")
    assert cells["The report's estimate"] == "30.0 ± 2.0 (+20%)"
