import subprocess
import sys

import gymnasium as gym
import pytest
from filelock import FileLock
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import geo_agents
from geo_training.config import load_config
from runs import geo_train, summary_of


@pytest.fixture(scope="module")
def run(config_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    result = geo_train(config_file, out=folder)
    assert result.exit_code == 0, result.output
    return folder, " ".join(result.output.split())


def test_it_prints_the_comparison_an_example_and_a_caveat(run):
    _, output = run
    for phrase in ("doing nothing", "the best seed", "the planner", "95% interval", "Before:"):
        assert phrase in output
    assert "[1]" in output
    assert "Co-evolving: 4/4, 0:00:00 left" in output
    assert "5 held-out tasks is too small to conclude anything" in output


def test_the_folder_holds_the_resolved_config(run, config_file):
    assert load_config(str(run[0] / "config.yaml")) == load_config(config_file)


def test_the_summary_counts_every_engine_call(run):
    work = summary_of(run[0])["work"]["training"]
    assert work["engine_calls"] == (6 + 2) * (1 + 9) + 4 * (1 + 8)
    assert work["unbudgeted_calls"] == 2


def test_doing_nothing_is_measured_on_fresh_samples(run):
    gains = summary_of(run[0])["held_out"]["gains_by_task"]["nothing"]
    assert all(0 < abs(gain) < 0.1 for gain in gains)


def test_tensorboard_has_the_curves(run):
    events = EventAccumulator(str(run[0] / "tensorboard")).Reload()
    assert [event.value for event in events.Scalars("engine_calls")] == [80, 89, 98, 107, 116]
    instant = [event.value for event in events.Scalars("regret/estimated_instant")]
    total = events.Scalars("regret/estimated_cumulative")[-1].value
    assert total == pytest.approx(2 * sum(instant), abs=1e-4)
    assert set(events.Tags()["scalars"]) >= {
        "gain/episode",
        "gain/held_out_planner",
        "loss/alignment_total",
        "loss/critic_pairwise",
        "loss/evolver",
        "ndcg/critic_at_1",
        "ndcg/context_blind_at_3",
        "ndcg/random_at_5",
        "archive/coverage",
        "archive/qd_score",
        "pnd/novelty",
    }


def test_a_saved_agent_steps_through_the_environment(run, make_env, caplog):
    agent, env = geo_agents.load(run[0]), make_env(strategies=run[0])
    observation, info = env.reset(seed=0)
    terminated = False
    while not terminated:
        observation, _, terminated, _, info = env.step(agent.act(observation, info))
        assert not info["masked_action"]
    assert info["applied"]
    assert env.action_space == gym.spaces.Discrete(26)
    assert "planner is choosing" not in caplog.text


def test_the_same_command_gives_the_same_run(run, config_file, tmp_path):
    geo_train(config_file, out=tmp_path)
    assert (tmp_path / "archive.json").read_text() == (run[0] / "archive.json").read_text()
    assert summary_of(tmp_path)["held_out"] == summary_of(run[0])["held_out"]


def test_a_budget_ends_evolution_cleanly(config_file, tmp_path):
    assert geo_train(config_file, "budget=93", "evolver=null", out=tmp_path).exit_code == 0
    summary = summary_of(tmp_path)
    assert (summary["work"]["training"]["engine_calls"], summary["iterations"]) == (93, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("budget=10", "Labelling the seeds takes up to 80"),
        ("test_split=0-3", "is also a training task"),
        ("train_tasks=100", "Lower train_tasks"),
        ("critic.epoch=1", "did you mean 'epochs'"),
        ("critic.device=tpu9", "Unknown device"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(config_file, tmp_path, change, message):
    result = geo_train(config_file, change, out=tmp_path / "run")
    assert result.exit_code == 1
    assert message in result.output
    assert not (tmp_path / "run").exists()


def test_a_folder_in_use_is_left_alone(run, config_file, tmp_path):
    assert "seed was 0, and is now 1" in geo_train(config_file, "seed=1", out=run[0]).output
    with FileLock(run[0] / ".lock"):
        assert "Another run is using" in geo_train(config_file, out=run[0]).output
    (tmp_path / "notes.txt").write_text("mine")
    assert "holds other files" in geo_train(config_file, out=tmp_path).output


def test_all_stages_run_on_real_models(small_model, tmp_path):
    changes = f"""
        train_tasks=1 validation_tasks=0 test_tasks=1 samples=2 max_rewrites=1 cache=false
        rewriter.model={small_model} report_engine={small_model} report_engine.max_tokens=24
        critic.warmup_epochs=1 critic.epochs=0 archive.pool_size=3 evolution.iterations=1
        evolution.parents=1 evolution.symbolic_children=1 evolution.exploit=1 evolution.explore=0
    """
    command = [sys.executable, "-c", "from geo_training.cli import app; app()", "train", "demo"]
    subprocess.run([*command, *changes.split(), "--out", "run"], cwd=tmp_path, check=True)
    summary = summary_of(tmp_path / "run")
    assert summary["held_out"]["engine"] == f"{small_model} (attributed citations)"
    assert summary["work"]["training"]["rewriter_model"]["paid_calls"] == 10
    assert summary["archive"]["size"] > 9
