import numpy as np
import pytest

from geo_agents import TabuPlanner
from geo_agents.search.planner import STOP_RULES


class Script:
    """Predicts one row for each step of the episode, for the first three strategies."""

    def __init__(self, rows):
        self.rows = rows

    def predict(self, states, strategies):
        return np.array([self.rows[len(state.applied)] for state in states], dtype=float)


def actions(planner, env):
    observation, info = env.reset(seed=0)
    taken, terminated = [], False
    while not terminated:
        taken.append(planner.act(observation, info))
        observation, _, terminated, _, info = env.step(taken[-1])
    return taken


@pytest.mark.parametrize(
    ("rule", "rows", "expected"),
    [
        ("marginal", [[1, 3, 2], [1, 9, 3]], [2, 0]),
        ("marginal", [[-3, -1, -2], [4, 9, 2], [9, 9, 3]], [2, 1, 0]),
        ("positive", [[1, 3, 2], [1, 9, 2], [0, 9, 9]], [2, 3, 0]),
        ("positive", [[-1, -1, -1]], [0]),
        ("fixed", [[-1, -3, -2]] * 4, [1, 3, 2, 0]),
    ],
)
def test_it_takes_the_best_unused_strategy_until_its_rule_stops(make_env, rule, rows, expected):
    planner, env = (
        TabuPlanner(Script(rows), STOP_RULES[rule]),
        make_env(pool_size=3, max_rewrites=4),
    )
    assert actions(planner, env) == actions(planner, env) == expected


def test_another_pool_than_the_runs_is_pointed_out(make_env, caplog):
    planner = TabuPlanner(Script([[1, 2, 3]] * 2), trained_pool="another")
    assert actions(planner, make_env(pool_size=3)) == [3, 0]
    assert caplog.text.count("not those of its run") == 1
