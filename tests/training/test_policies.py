"""`geo train agent=...`, and aligning AgenticGEO's critic on a recording."""

import gymnasium as gym
import pytest

import geo_agents
import scripted
from events import read_curves
from geo_env import load_recording
from runs import BASELINES, geo_train, summary_of

AGENTS = [*(kind for kind in BASELINES if kind != "fixed"), "fluency", "planner"]
LEARNERS = ("linucb", "thompson", "ppo", "maskable_ppo", "a2c", "dqn")
QUICK = ("best_fixed", "linucb", "ppo", "planner")
PREFIXES = {"live": ("", "estimated_"), "sim": ("predicted_", "predicted_"), "replay": ("", "")}


@pytest.fixture
def run(config_file, recording, tmp_path):
    def run(*changes, out="run"):
        live = any(change.endswith("env=live") for change in changes)
        world = [f"recording={recording}", *([] if live else ["dataset=builtin"])]
        return geo_train(config_file, *world, "episodes=24", *changes, out=tmp_path / out)

    return run


@pytest.mark.parametrize("env", PREFIXES)
@pytest.mark.parametrize(
    "agent", [a if a in QUICK else pytest.param(a, marks=pytest.mark.slow) for a in AGENTS]
)
def test_any_agent_trains_on_any_environment(run, agent, env, tmp_path, make_env):
    result = run(f"agent={agent}", f"env={env}", "comparator_tasks=2")
    assert result.exit_code == 0, result.output
    gain, regret = PREFIXES[env]
    names = [f"gain{{}}/{gain}episode"]
    names += [f"regret{{}}/{regret}{name}" for name in ("instant", "cumulative", "average")]
    if env != "live" and agent in LEARNERS:
        names.append(f"gain{{}}/{gain}held_out")
    tags = {name.format(axis) for name in names for axis in ("", "_by_engine_calls")}
    tags |= {f"gain/{gain}held_out_{name}" for name in ("nothing", "best_fixed", "agent")}
    assert {t for t in read_curves(tmp_path / "run/tensorboard") if "exponent" not in t} == tags
    summary = summary_of(tmp_path / "run")
    assert summary["episodes"] >= 24
    assert summary["gains"]["agent"]["tasks"] == 5
    assert "scripted engine" in summary["engine"]
    assert ("rank no" in result.output) == (env == "sim")
    assert geo_agents.load(tmp_path / "run").act(*make_env().reset()) in range(10)


def test_a_policy_from_the_simulator_gains_live(run, tmp_path):
    result = run(
        "agent=linucb", "env=GEO-Sim-v0", "report_env=live", "episodes=600", "train_tasks=19"
    )
    gains = summary_of(tmp_path / "run")["gains"]
    assert gains["agent"]["mean"] > 0.15 > 0.1 > gains["best_fixed"]["mean"]
    assert "too small to conclude" in result.output


def test_a_planners_run_serves_as_the_simulators_critic(run, recording, tmp_path):
    run("agent=planner", "env=replay", "train_tasks=19")
    env = gym.make("GEO-Sim-v0", recording=recording, critic=tmp_path / "run")
    env.reset(options={"task": 0})
    assert env.step(4)[1] == pytest.approx(0.2, abs=0.05)


class Assertive:
    def __init__(self, env):
        self.action = [strategy.name for strategy in env.single.pool].index("authoritative") + 1

    def act(self, observation, info):
        return self.action


def test_a_users_agent_is_named_by_its_factory(run, tmp_path, monkeypatch):
    monkeypatch.setattr(scripted, "Assertive", Assertive, raising=False)
    run("agent=scripted:Assertive", "env=replay")
    run("agent=authoritative", "env=replay", out="fixed")
    assert summary_of(tmp_path / "run")["gains"] == summary_of(tmp_path / "fixed")["gains"]


def test_a_budget_ends_the_training_cleanly(run, tmp_path):
    assert run("agent=ppo", "env=live", "budget=30", "num_envs=2").exit_code == 0
    summary = summary_of(tmp_path / "run")
    assert 20 < summary["engine_calls"] <= 30
    assert summary["episodes"] < 24


def test_a_finished_run_is_shown_again_and_a_changed_one_refused(run):
    first = run("agent=random", "env=replay")
    assert run("agent=random", "env=replay").stdout == first.stdout
    assert "agent was 'random'" in run("agent=linucb", "env=replay").output


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ("agent=pp0 env=sim", "Unknown agent 'pp0'"),
        ("agent=linucb env=sim agent_settings.alpha=1", "unknown setting 'alpha'"),
        ("agent=ppo env=sim agent_settings.alpha=1", "alpha"),
        ("agent=ppo env=sim critic.epochs=1", "ppo does not read critic.epochs"),
        ("agent=ppo env=sim dataset=mine.jsonl", "recording=null"),
        ("agent=ppo env=replay simulator.pessimism=1", "need env=sim"),
        ("agent=ppo env=sim report_env=live test_split=10-12", "also a training task"),
        ("env=replay", "agenticgeo cannot run on GEO-Replay-v0"),
        ("agent=ppo env=replay test_split=train", "also a training task"),
        ("agent=ppo env=replay test_split=0-3", "recording has no split '0-3'"),
        ("agent=ppo env=replay encoder=other", "Leave out encoder"),
        ("agent=optimal env=sim report_env=live", "optimal cannot run on GEO-v0"),
        ("agent=ppo env=live engine=localhost:8000/v1", "write http:// before it"),
    ],
)
def test_a_wrong_config_is_refused_before_the_folder_is_taken(run, changes, message, tmp_path):
    result = run(*changes.split())
    assert (result.exit_code, message in result.output) == (1, True)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("action", ["reject", "penalise"])
def test_recorded_gains_are_not_mixed_with_faithful_ones(config_file, recording, action, tmp_path):
    result = geo_train(config_file, f"recording={recording}", f"fidelity={action}", out=tmp_path)
    assert (result.exit_code, "count unfaithful rewrites" in result.output) == (1, True)


def test_agenticgeo_aligns_on_a_recording_without_labelling(config_file, recording, tmp_path):
    result = geo_train(
        config_file, f"recording={recording}", "evolution.iterations=0", out=tmp_path
    )
    summary, recorded = summary_of(tmp_path), load_recording(recording).tasks[:6]
    gains = [task.share((3,), "word") - task.share((), "word") for task in recorded]
    assert summary["seed_gains"]["authoritative"]["mean"] == pytest.approx(sum(gains) / 6)
    work = summary["work"]["training"]
    assert (work["engine_calls"], work["answers"]) == (80, 0)
    assert "came from a recording" in result.output
    result = geo_train(config_file, f"recording={recording}", "dataset=builtin", out=tmp_path / "b")
    assert "no labels for the training task" in result.output
