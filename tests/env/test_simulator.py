from itertools import permutations

import gymnasium as gym
import numpy as np
import pytest

import scripted
from geo_agents import (
    Archive,
    ArchiveSettings,
    CoEvolution,
    EvolutionSettings,
    LMCritic,
    LMEvolver,
    TabuPlanner,
)
from geo_agents.search.planner import stop_unless_positive
from geo_env import ConfigError, FastCritic, ModelError, load_recording, seed_strategies
from geo_env.rewriting import Rewrite


@pytest.fixture
def make_sim(recording, call_cache):
    def make(**changes):
        arguments = {"recording": recording, "cache": call_cache}
        return gym.make("GEO-Sim-v0", **arguments | changes).unwrapped

    return make


class Constant:
    def __init__(self, gain):
        self.gain = gain

    def predict(self, states, strategies):
        return np.full((len(states), len(strategies)), self.gain)


def play(env, task, actions):
    env.reset(options={"task": task})
    return [env.step(action) for action in actions]


@pytest.mark.parametrize("max_rewrites", [3, 9])
@pytest.mark.parametrize("pessimism", [0, 2])
def test_the_reward_is_the_critics_mean_less_its_uncertainty(make_sim, max_rewrites, pessimism):
    env = make_sim(max_rewrites=max_rewrites, pessimism=pessimism)
    env.reset(options={"task": 0})
    for action in (4, 1, 6):
        asked = [env.state], [env.pool[action - 1]]
        expected = env.critic.predict(*asked) - pessimism * env.critic.uncertainty(*asked)
        assert env.probe(asked[1]) == pytest.approx(expected[0])
        assert env.step(action)[1] == pytest.approx(expected.item())


def test_regret_is_against_the_best_of_all_sequences(make_sim):
    env = make_sim(pool_size=5)
    courses = [(*c, 0)[:3] for length in range(4) for c in permutations(range(1, 6), length)]
    played = [play(env, 3, course) for course in [*courses, (4, 4, 3)]]
    gains = np.array([sum(step[1] for step in steps) for steps in played])
    regrets = np.array([sum(step[4]["regret"] for step in steps) for steps in played])
    assert regrets == pytest.approx(gains.max() - gains)


def test_the_share_stays_between_zero_and_one(make_sim):
    for gain, limit in ((0.5, 1), (-0.5, 0)):
        assert play(make_sim(critic=Constant(gain)), 0, [1, 2, 3])[-1][4]["impression"] == limit


def test_a_critics_failure_is_no_score(make_sim):
    with pytest.raises(ModelError, match="finite gains"):
        make_sim(critic=Constant(np.nan)).reset()


def test_with_a_rewriter_the_text_changes_and_a_failure_pays_nothing(make_sim, monkeypatch):
    env = make_sim(
        dataset=scripted.make_tasks(), critic=Constant(0.1), rewriter="scripted:Rewriter"
    )
    ((_, reward, _, _, info),) = play(env, 0, [4])
    assert (reward, info["baseline"]) == (pytest.approx(0.1), 0.2)
    assert info["document"].endswith("EDITED ASSERTIVE")
    failed = Rewrite(info["document"], "empty")
    monkeypatch.setattr(scripted.Rewriter, "rewrite", lambda self, requests: [failed])
    _, reward, _, _, info = env.step(1)
    assert (reward, info["rewrite_failure"]) == (0, "empty")


def test_the_lm_critic_simulates_one_step_unless_there_is_a_rewriter(
    make_sim, tiny_model, tmp_path
):
    critic, task = LMCritic(tiny_model), scripted.make_tasks()[0]
    critic.save(tmp_path / "critic")
    arguments = {"critic": tmp_path, "dataset": [task]}
    ((_, reward, ended, _, _),) = play(make_sim(**arguments), 0, [2])
    expected = critic.score(task.query, task.document, seed_strategies())[1]
    assert (reward, ended) == (pytest.approx(expected, abs=1e-6), True)
    assert play(make_sim(**arguments, rewriter="scripted:Rewriter"), 0, [2, 3, 4])[-1][2]
    with pytest.raises(ConfigError, match="only one step"):
        make_sim(**arguments, max_rewrites=2)
    with pytest.raises(ConfigError, match="needs texts"):
        make_sim(critic=tmp_path)
    with pytest.raises(ConfigError, match="uncertainty"):
        make_sim(**arguments, pessimism=1)


def test_another_encoder_or_metric_than_the_critics_is_refused(make_sim, recording):
    with pytest.raises(ConfigError, match="made with the encoder"):
        make_sim(encoder="another")
    critic = FastCritic.fit(load_recording(recording), metric="word")
    assert make_sim(critic=critic).settings.metric == "word"
    with pytest.raises(ConfigError, match="predicts the word share"):
        make_sim(critic=critic, metric="pos")


def test_the_planner_runs_on_it_unchanged(make_sim):
    env = make_sim(critic="scripted:Critic")
    planner = TabuPlanner(scripted.Critic(), stop_unless_positive)
    for task, action in ((0, 4), (1, 3)):
        assert planner.act(*env.reset(options={"task": task})) == action
        observation, *_, info = env.step(action)
        assert (planner.act(observation, info), info["regret"]) == (0, 0)


def test_coevolution_runs_on_it_unchanged(make_sim, recording, tiny_model, call_cache):
    env, archive = make_sim(critic="scripted:Critic"), Archive(ArchiveSettings())
    for seed, gain in zip(env.pool, env.survey().gains.mean(axis=0), strict=True):
        archive.add(seed, gain)
    critic = FastCritic.fit(load_recording(recording))
    critic.cache = call_cache
    settings = EvolutionSettings(iterations=8, neural_children=1, evolver_updates=1)
    evolver, rng = LMEvolver(tiny_model, phrase_tokens=2), np.random.default_rng(0)
    iterations = list(CoEvolution(env, archive, critic, evolver, settings, rng).run())
    assert len(iterations) == 8
    assert any("BULLETS" in scripted.traits(strategy) for strategy in archive.pool())
