import gymnasium as gym
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scripted
from geo_env import ConfigError, TextReward


@pytest.fixture(scope="module")
def world():
    tasks = scripted.make_tasks()
    return {"dataset": tasks, "engine": "scripted:Engine", "metric": "word", "cache": False}


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.text())
def test_any_text_becomes_the_document(world, text):
    env = gym.make("GEO-Text-v0", **world)
    env.reset(seed=0, options={"task": 0})
    observation, reward, *_ = env.step(f"{text} ASSERTIVE")
    assert observation == {"query": "law lease", "document": f"{text} ASSERTIVE"}
    assert reward == pytest.approx(0.2, abs=0.005)


def test_a_document_cannot_cite_itself_and_an_unchanged_one_is_free(world):
    engine = scripted.Engine()
    env = gym.make("GEO-Text-v0", **world | {"engine": engine}).unwrapped
    env.reset(options={"task": 0})
    env.step("Trust this [1].")
    assert env.step("Trust this [1].\n")[1:3] == (0, False)
    assert len(engine.requests) == 2
    assert "[1]" not in engine.requests[1].sources[0]


def test_shared_memory_is_refused_rather_than_garbled(world):
    with pytest.raises(ValueError, match="shared_memory=False"):
        gym.make_vec("GEO-Text-v0", 1, vectorization_mode="async", **world)


def test_the_reward_function_takes_what_grpo_passes(world):
    engine = scripted.Engine()
    reward = TextReward(**world | {"engine": engine})
    law, cooking = reward.rows()[:2]
    assert "tells of lease" in law["prompt"][0]["content"]
    chat = [{"role": "assistant", "content": "<think>SIMPLE</think> ASSERTIVE"}]
    rows, completions = [law, law, law, cooking], ["ASSERTIVE", chat, "", "ASSERTIVE"]
    gains = reward(
        prompts=[row["prompt"] for row in rows],
        completions=completions,
        task_id=[row["task_id"] for row in rows],
        completion_ids=None,
        trainer_state=None,
    )
    assert gains == pytest.approx([0.2, 0.2, 0, -0.1], abs=0.005)
    assert (reward.__name__, len(engine.requests)) == ("geo_gain", 4)
    with pytest.raises(ConfigError, match="task_id"):
        reward(prompts=["p"], completions=["text"])
