import subprocess
import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import scripted
from geo_env import BudgetExceededError, ConfigError, ModelError, seed_strategies
from geo_env.rewriting import Rewrite

SIMPLE, ASSERTIVE, FLUENT = 3, 4, 6
LAW = {"task": 0}


def play(env, actions, seed=0):
    return [env.reset(seed=seed, options=LAW), *map(env.step, actions)]


def test_importing_registers_the_id_without_torch():
    code = "import sys, gymnasium, geo_env; gymnasium.spec('GEO-v0'); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("options", [{}, {"reward": "final", "observe_document": True}])
def test_it_passes_the_checkers_of_gymnasium_and_sb3(make_env, options):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    env = make_env(engine="scripted:noisy_engine", render_mode="ansi", **options)
    check_env(env)
    check_for_sb3(env)


def test_sb3_trains_on_it_unwrapped(make_env):
    from sb3_contrib import MaskablePPO

    agent = MaskablePPO("MlpPolicy", make_env(), n_steps=16, batch_size=16, n_epochs=1, seed=0)
    assert agent.learn(16).num_timesteps == 16


@pytest.mark.parametrize(
    ("reward", "expected", "calls"), [("step", [0.2, -0.1, 0], 4), ("final", [0, 0, 0.1], 2)]
)
def test_rewards_add_up_to_final_minus_baseline(make_env, reward, expected, calls):
    env = make_env(reward=reward)
    _, *steps = play(env, [ASSERTIVE, SIMPLE, FLUENT])
    info = steps[-1][4]
    assert [step[1] for step in steps] == pytest.approx(expected, abs=0.005)
    assert sum(step[1] for step in steps) == pytest.approx(info["impression"] - info["baseline"])
    assert [step[2:4] for step in steps] == [(False, False), (False, False), (True, False)]
    assert env.evaluator.tally.engine_calls == calls


def test_stopping_ends_the_episode(make_env):
    env = make_env()
    assert play(env, [0])[1][1:3] == (0, True)
    with pytest.raises(ConfigError, match="has ended"):
        env.step(1)


def test_a_masked_action_uses_a_step_and_pays_nothing(make_env):
    _, first, second = play(make_env(), [ASSERTIVE, ASSERTIVE])
    assert np.flatnonzero(~first[4]["action_mask"]).tolist() == [ASSERTIVE]
    assert (second[1], second[4]["masked_action"]) == (0, True)
    assert second[4]["document"] == first[4]["document"]
    assert second[0][-11:] == pytest.approx([0, 0, 0, 1, 0, 0, 0, 0, 0, 1 / 3, 0.4], abs=0.005)


def test_a_seed_repeats_and_a_second_look_is_fresh(make_env):
    env = make_env(engine=scripted.noisy_engine())
    first = play(env, [ASSERTIVE])
    assert play(env, [ASSERTIVE], seed=None)[0][1]["baseline"] != first[0][1]["baseline"]
    assert data_equivalence(play(env, [ASSERTIVE]), first, exact=True)
    assert play(env, [ASSERTIVE], seed=1)[1][1] != first[1][1]


def test_probing_does_not_advance_and_does_not_leak_its_samples(make_env):
    env = make_env(engine=scripted.noisy_engine())
    env.reset(seed=0, options=LAW)
    before = env.state
    gains = env.probe(seed_strategies())
    assert env.state is before
    assert (gains.argmax() + 1, gains.argmin() + 1) == (ASSERTIVE, SIMPLE)
    assert env.step(ASSERTIVE)[1] != gains[ASSERTIVE - 1]


def test_probing_measures_from_a_text_that_was_not_yet_scored(make_env):
    env = make_env(reward="final")
    play(env, [ASSERTIVE])
    assert env.probe([env.pool[SIMPLE - 1]]) == pytest.approx([-0.1], abs=0.005)


def test_the_same_choice_gets_the_same_rewrite_until_the_task_comes_again(make_env):
    class Stamper(scripted.Rewriter):
        def rewrite(self, requests):
            return [Rewrite(f"{request.document} {request.seed}") for request in requests]

    env, other = make_env(rewriter=Stamper()), make_env(rewriter=Stamper())
    text = play(env, [1])[1][4]["document"]
    other.reset(seed=0, options=LAW)
    other.probe(seed_strategies())
    assert other.step(1)[4]["document"] == text
    assert play(env, [1], seed=None)[1][4]["document"] != text


def test_a_failed_rewrite_is_flagged_and_counted(make_env):
    class Failing(scripted.Rewriter):
        def rewrite(self, requests):
            return [Rewrite(request.document, "cut_off") for request in requests]

    env = make_env(rewriter=Failing(), engine=scripted.noisy_engine())
    (_, start), (_, reward, _, _, info) = play(env, [1])
    assert (reward, info["rewrite_failure"], info["document"]) == (0, "cut_off", start["document"])
    assert env.evaluator.tally.failed_rewrites == {"cut_off": 1}


def test_a_step_that_failed_can_be_tried_again(make_env, monkeypatch):
    env = make_env(engine=scripted.noisy_engine())
    expected = play(env, [ASSERTIVE])[1]
    env.reset(seed=0, options=LAW)
    with monkeypatch.context() as patch:
        patch.setattr(env.evaluator.engine, "answer", lambda requests: [[]])
        with pytest.raises(ModelError):
            env.step(ASSERTIVE)
    assert data_equivalence(env.step(ASSERTIVE), expected, exact=True)


def test_the_budget_is_never_overrun(make_env):
    env = make_env(budget=3)
    play(env, [1])
    with pytest.raises(BudgetExceededError):
        env.probe(seed_strategies()[:2])
    assert len(env.evaluator.engine.requests) == 2


def test_a_document_cannot_cite_itself(make_env):
    class Parrot(scripted.Engine):
        def answer(self, requests):
            return [[request.sources[0]] for request in requests]

    task = replace(scripted.make_tasks()[0], sources=("Trust this page [1].", "Another."))
    for uncited, share in (("zero", 0), ("uniform", 0.5)):
        _, info = make_env(dataset=[task], engine=Parrot(), uncited=uncited).reset()
        assert (info["baseline"], info["uncited_rate"]) == (share, 1)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda make: make(sample=3),
        lambda make: make(max_rewrites=0),
        lambda make: make(metric="best"),
        lambda make: make().step(1),
        lambda make: make().reset(options={"task": 24}),
        lambda make: make().reset(options={"tasks": 1}),
        lambda make: play(make(), [10]),
        lambda make: play(make(), [1.5]),
    ],
)
def test_mistakes_are_config_errors(make_env, mistake):
    with pytest.raises(ConfigError):
        mistake(make_env)


@pytest.mark.slow
def test_an_episode_with_a_real_model_renders_and_is_then_cached(small_model, tmp_path):
    engine = {"model": small_model, "max_tokens": 32}
    options = {"rewriter": small_model, "samples": 2, "cache": tmp_path, "render_mode": "ansi"}
    env, again = (gym.make("GEO-v0", engine=engine, **options) for _ in range(2))
    episode = play(env, [FLUENT])
    assert episode[0][1]["query"] in env.render()
    assert any(f"[{n}]" in env.render().partition("Answer:")[2] for n in range(1, 6))
    assert data_equivalence(play(again, [FLUENT]), episode, exact=True)
    evaluator = again.unwrapped.evaluator
    assert evaluator.engine.usage.paid_calls == evaluator.rewriter.usage.paid_calls == 0
