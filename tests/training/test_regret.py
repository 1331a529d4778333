from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest

import geo_agents
import scripted
from events import read_curves
from geo_env.wrappers import RegretLogger, VectorRegretLogger, growth_exponent
from geo_env.wrappers.curves import RegretCurves
from geo_env.wrappers.events import EventWriter
from runs import BASELINES


def play(env, *episodes):
    with closing(env):
        for task, *actions in episodes:
            env.reset(options={"task": task})
            for action in actions:
                env.step(action)


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_the_exponent_is_the_slope_of_the_recent_curve(power):
    episodes = np.arange(1, 1001)
    cumulative = np.where(episodes < 100, episodes, 3 * episodes**power)
    assert growth_exponent(episodes, cumulative) == pytest.approx(power, abs=1e-9)


def test_no_exponent_is_fitted_to_too_little_or_to_a_negative_regret():
    assert growth_exponent([1, 2, 3], [1, 2, 3]) is None
    assert growth_exponent([1, 2, 3, 4], [1, -1, 1, 2]) is None


def test_curves_have_the_hand_computed_values_on_both_axes(recording, tmp_path):
    env = gym.make("GEO-Sim-v0", recording=recording, critic="scripted:Critic")
    play(RegretLogger(env, tmp_path), (0, 4, 0), (0, 0), (1, 4, 3, 0), (1, 4, 0))
    curves = read_curves(tmp_path)
    for tag, values in {
        "gain{}/predicted_episode": [20, 0, 10, -10],
        "regret{}/predicted_instant": [0, 20, 10, 30],
        "regret{}/predicted_cumulative": [0, 20, 30, 60],
        "regret{}/predicted_average": [0, 10, 10, 15],
    }.items():
        for axis, steps in (("", [1, 2, 3, 4]), ("_by_engine_calls", [2, 3, 6, 8])):
            assert curves[tag.format(axis)] == pytest.approx(dict(zip(steps, values, strict=True)))


def test_live_regret_is_estimated_against_the_best_seed_outside_the_budget(make_env, tmp_path):
    env = make_env(dataset=scripted.make_tasks()[::2], budget=6)
    play(RegretLogger(env, tmp_path, probe_every=2), (0, 0), (1, 3, 0), (2, 0), (3, 4, 0))
    curves = read_curves(tmp_path)
    assert curves["regret/estimated_instant"] == pytest.approx({2: 30, 4: 0}, abs=0.5)
    assert curves["regret_by_engine_calls/estimated_cumulative"] == pytest.approx(
        {3: 60, 6: 60}, abs=1
    )
    assert list(curves["gain/episode"]) == [1, 2, 3, 4]


def test_a_text_agent_gets_its_gain(tmp_path):
    world = {"dataset": scripted.make_tasks(), "engine": "scripted:Engine", "metric": "word"}
    play(RegretLogger(gym.make("GEO-Text-v0", cache=False, **world), tmp_path), (1, "SIMPLE", ""))
    assert read_curves(tmp_path)["gain/episode"] == pytest.approx({1: 20}, abs=0.5)


def test_both_autoreset_modes_count_each_episode_once(recording, tmp_path):
    for mode, episodes in (("NextStep", 6), ("SameStep", 12)):
        envs = gym.make_vec("GEO-Replay-v0", 3, recording=recording, autoreset_mode=mode)
        envs.reset(options={"task": 0})
        with closing(VectorRegretLogger(envs, tmp_path / mode)) as logged:
            logged.reset(seed=0)
            regrets = []
            for _ in range(4):
                infos = logged.step([0, 1, 2])[4]
                regrets += list(infos.get("final_info", infos)["regret"])
        cumulative = read_curves(tmp_path / mode)["regret/cumulative"]
        assert cumulative[episodes] == pytest.approx(100 * sum(regrets))
        assert len(cumulative) == episodes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "episodes", "low", "high"),
    [
        ("random", 2000, 0.95, 1.05),
        ("best_fixed", 2000, 0.9, 1.1),
        ("linucb", 2000, 0, 0.6),
        ("thompson", 2000, 0, 0.6),
        ("ppo", 20_000, 0, 0.6),
        ("maskable_ppo", 20_000, 0, 0.6),
        ("a2c", 20_000, 0, 0.6),
        ("dqn", 10_000, 0, 0.75),
    ],
)
def test_learners_regret_is_sublinear_and_the_others_is_linear(
    kind, episodes, low, high, recording, tmp_path
):
    world = {"recording": recording, "critic": "scripted:Critic", "max_rewrites": 1}
    with closing(VectorRegretLogger(gym.make_vec("GEO-Sim-v0", 16, **world), tmp_path)) as envs:
        geo_agents.train(BASELINES[kind](envs), envs, episodes)
    last, exponent = max(read_curves(tmp_path)["regret/predicted_exponent"].items())
    assert episodes <= last < episodes + 16
    assert low - 1e-6 <= exponent <= high


def test_the_last_point_of_the_gain_is_no_spike(tmp_path):
    curves = RegretCurves(EventWriter(tmp_path), "", "")
    points = curves.points.setdefault("gain/episode", [])
    while curves.episodes < 1000 or points[-1][0] < curves.episodes:
        curves.add(0, 1, None)
    curves.add(1, 1, None)
    curves.close()
    (start, *_), (end, *_), (*_, gain) = points[-3:]
    assert gain == pytest.approx(100 / (end - start)) and end - start > 9
