from dataclasses import replace

import numpy as np
import pytest

import scripted
from geo_agents import FastCritic, LMCritic
from geo_env import ConfigError, Labelled, Strategy, load_recording, seed_strategies
from geo_env.strategies import Format, Genotype, Instruction
from geo_env.surrogate import open_critic

SEEDS = seed_strategies()
UNSEEN = Strategy(
    name="list",
    genotype=Genotype(
        strategy_type="list",
        instruction=Instruction(goal="Turn the page into a checklist"),
        format=Format(output_schema="bullets"),
    ),
)


@pytest.fixture
def critic(recording, call_cache):
    return replace(FastCritic.fit(load_recording(recording), metric="word"), cache=call_cache)


@pytest.fixture
def states(recording):
    """Of the test tasks."""
    return [row.state for row in load_recording(recording).select("test").labels("word", False)]


@pytest.mark.parametrize("kind", ["fast", "lm"])
def test_both_critics_predict_score_learn_and_reload(kind, critic, tiny_model, make_env, tmp_path):
    critic = critic if kind == "fast" else LMCritic(tiny_model, learning_rate=0.01)
    env, strategies = make_env(), (*SEEDS[:2], UNSEEN)
    env.reset(options={"task": 0})
    before = critic.predict([env.state] * 2, strategies)
    assert before.shape == (2, 3)
    assert critic.predict([], strategies).shape == (0, 3)
    assert critic.predict([env.state], []).shape == (1, 0)
    assert critic.predict([env.state], strategies[2:]).item() == pytest.approx(
        before[0, 2], abs=1e-6
    )
    for _ in range(30):
        critic.learn([Labelled(env.state, strategies, (0, 0, 0.15))])
    assert critic.predict([env.state], strategies)[0] == pytest.approx([0, 0, 0.15], abs=0.07)
    critic.save(tmp_path)
    asked = "law lease", "A page.", strategies
    assert open_critic(tmp_path).score(*asked) == pytest.approx(critic.score(*asked))
    with pytest.raises(ConfigError, match="Strategy objects"):
        critic.predict([env.state], ["fluency"])


def test_it_learns_which_strategy_suits_an_unseen_task(critic, states):
    truth, predicted = scripted.Critic().predict(states, SEEDS), critic.predict(states, SEEDS)
    assert predicted.argmax(axis=1).tolist() == truth.argmax(axis=1).tolist()
    assert np.abs(predicted - truth).mean() < 0.5 * np.abs(truth - truth.mean(axis=0)).mean()


def test_it_learns_from_chains_what_earlier_strategies_change(recording):
    changed = load_recording(recording)
    for task in changed.tasks:
        for chain, trial in task.rewritten.items():
            trial.scores[:] = 0.2 + 0.1 * (len(chain) == 1)
    rows = list(changed.select("test").labels())
    first, second = (next(r for r in rows if len(r.state.applied) == n) for n in (0, 1))
    predicted = FastCritic.fit(changed).predict([first.state, second.state], SEEDS).mean(axis=1)
    assert predicted == pytest.approx([0.3 - first.state.share, -0.1], abs=0.02)


def test_test_tasks_never_reach_it(recording, critic):
    changed = load_recording(recording)
    for task in changed.select("test").tasks:
        for trial in task.rewritten.values():
            trial.scores[:] = 1
    assert np.array_equal(FastCritic.fit(changed, metric="word").weights, critic.weights)


def test_it_is_less_sure_of_an_unseen_strategy_and_with_fewer_tasks(recording, critic, states):
    spread = critic.uncertainty(states, (*SEEDS, UNSEEN)).mean(axis=0)
    assert spread[-1] > np.median(spread[:-1]) > 0
    whole = load_recording(recording)
    few = FastCritic.fit(replace(whole, tasks=whole.tasks[:5]), metric="word")
    assert few.uncertainty(states, SEEDS).mean() > spread[:-1].mean()
