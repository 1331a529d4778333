import numpy as np
import pytest

from geo_env import Evaluator, seed_strategies
from geo_env.synthetic.noisy import KINDS, World


def evaluator_of(world):
    evaluator = Evaluator(world, world)
    evaluator.restart(0)
    return evaluator


def test_two_calls_on_one_text_differ_as_a_small_generative_engines_do():
    world = World("steady", 0)
    evaluator = evaluator_of(world)
    first = evaluator.start(world.tasks, with_features=False)
    differences = [state.gain for state in evaluator.measure(first)]
    assert np.mean([state.share for state in first]) == pytest.approx(0.2, abs=0.02)
    assert np.std(differences) == pytest.approx(0.197, abs=0.02)


@pytest.mark.parametrize("kind", KINDS)
def test_measured_gains_average_to_the_true_ones(kind):
    world, seed = World(kind, 1, tasks=1500), seed_strategies()[3]
    evaluator = evaluator_of(world)
    states = evaluator.start(world.tasks, with_features=False)
    gains = [outcome.gain for outcome in evaluator.evaluate([(s, seed) for s in states])]
    assert np.mean(gains) == pytest.approx(world.true_gains(world.tasks, seed).mean(), abs=0.015)


def test_a_switch_changes_the_preferences_after_its_call():
    world, seed = World("switching", 0), seed_strategies()[0]
    world.switch(after_calls=3)
    before = world.true_gains(world.tasks, seed).mean()
    evaluator_of(world).start(world.tasks[:3], with_features=False)
    assert world.true_gains(world.tasks, seed).mean() == before
    evaluator_of(world).start(world.tasks[:1], with_features=False)
    assert world.true_gains(world.tasks, seed).mean() != before
