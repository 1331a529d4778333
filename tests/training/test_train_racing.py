import gymnasium as gym
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import geo_agents
import scripted
from geo_env import FastCritic, ModelError, PooledCritic
from geo_training.config import load_config
from geo_training.dry_run import plan
from runs import geo_train, summary_of

RACING = ("agent=racing", "racing.rounds=4", "racing.labelled_tasks=3", "validation_tasks=0")


@pytest.fixture(scope="module")
def run(config_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("racing")
    result = geo_train(config_file, *RACING, out=folder)
    assert result.exit_code == 0, result.output
    return folder


def test_it_makes_the_calls_that_the_dry_run_foretold(run, config_file):
    summary, stages = summary_of(run), plan(load_config(config_file, RACING))
    assert (summary["agent"], summary["iterations"]) == ("racing", 4)
    assert [(s.stage, s.engine.calls) for s in stages[:2]] == [("Labelling", 30), ("Racing", 36)]
    assert summary["work"]["training"]["engine_calls"] == 66
    events = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [event.value for event in events.Scalars("engine_calls")] == [30, 39, 48, 57, 66]
    assert {"racing/surprise", "regret/estimated_instant"} <= set(events.Tags()["scalars"])


def test_the_saved_agent_plays_live_and_its_critic_simulates(run, make_env, call_cache):
    agent, env = geo_agents.load(run), make_env(strategies=run)
    assert isinstance(agent.critic, PooledCritic)
    observation, info = env.reset(seed=0)
    action = agent.act(observation, info)
    observation, reward, _, _, info = env.step(action)
    assert reward > 0
    assert agent.act(observation, info) == 0

    world = {"dataset": scripted.make_tasks(), "metric": "word", "cache": call_cache}
    sim = gym.make("GEO-Sim-v0", critic=run, strategies=run, max_rewrites=1, **world).unwrapped
    sim.reset(seed=0)
    assert sim.probe(sim.pool[:1])[0] == pytest.approx(
        agent.critic.predict([sim.state], sim.pool[:1])[0, 0]
    )


def test_an_interrupted_run_ends_the_same_and_repeats_no_call(
    run, config_file, tmp_path, monkeypatch
):
    asked, answer = [], scripted.Engine.answer

    def failing_once(engine, requests):
        if len(asked) > 45 and not failed:
            failed.append(True)
            raise ModelError("The engine went away.")
        asked.extend(requests)
        return answer(engine, requests)

    failed = []
    monkeypatch.setattr(scripted.Engine, "answer", failing_once)
    assert geo_train(config_file, *RACING, out=tmp_path).exit_code == 1
    assert geo_train(config_file, *RACING, out=tmp_path).exit_code == 0
    assert (tmp_path / "archive.json").read_text() == (run / "archive.json").read_text()
    assert summary_of(tmp_path)["held_out"] == summary_of(run)["held_out"]
    assert len(asked) == len(set(asked))


def test_a_recording_labels_every_task_and_the_budget_counts_it(config_file, recording, tmp_path):
    changes = (f"recording={recording}", "budget=70")
    assert geo_train(config_file, *RACING, *changes, out=tmp_path).exit_code == 0
    summary = summary_of(tmp_path)
    assert (summary["iterations"], summary["seed_gains"]["fluency"]["tasks"]) == (1, 6)


def test_the_papers_agent_takes_the_fast_critic_too(config_file, tmp_path):
    assert geo_train(config_file, "critic_class=fast", out=tmp_path).exit_code == 0
    assert summary_of(tmp_path)["agent"] == "agenticgeo"
    assert type(geo_agents.load(tmp_path).critic) is FastCritic
