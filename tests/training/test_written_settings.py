"""Settings as people write them are obeyed or refused, and never passed over."""

import pytest
from typer.testing import CliRunner

import geo_agents
from geo_training.cli import app
from geo_training.config import load_config


def test_numbers_with_an_exponent_are_numbers(tmp_path):
    (tmp_path / "run.yaml").write_text("agent: ppo\nenv: live\nmax_paid_tokens: 1e6")
    config = load_config(str(tmp_path / "run.yaml"), ["agent_settings.learning_rate=1e-3"])
    assert (config.max_paid_tokens, config.agent_settings) == (1_000_000, {"learning_rate": 0.001})


@pytest.mark.parametrize(
    ("change", "message"),
    [("test_split=train", "also a training task"), ("budget=200", "which budget is for")],
)
def test_a_replayed_benchmark_refuses_what_it_cannot_obey(change, message, tmp_path):
    command = ["benchmark", change, "--env", "GEO-Replay-v0", "--agents", "linucb"]
    result = CliRunner().invoke(app, [*command, "--out", str(tmp_path / "out")])
    assert result.exit_code == 1
    assert message in " ".join(result.output.split())
    assert not (tmp_path / "out").exists()


def test_the_controls_take_no_agent_settings(tmp_path):
    command = ["benchmark", "--env", "GEO-Replay-v0", "--agents", "linucb"]
    command += ["agent_settings.exploration=0.5", "episodes=8", "seeds=1", "test_tasks=2"]
    result = CliRunner().invoke(app, [*command, "--out", str(tmp_path)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    (linucb,) = tmp_path.glob("agents/linucb-*/seed-0")
    assert geo_agents.load(linucb).settings.exploration == 0.5


def test_a_budget_too_small_for_a_later_entrant_is_refused_before_the_first(tmp_path):
    command = ["benchmark", "edits", "--agents", "swap,agenticgeo", "budget=3000"]
    result = CliRunner().invoke(app, [*command, "--out", str(tmp_path / "out")])
    assert result.exit_code == 1
    assert "up to 5000 engine calls" in " ".join(result.output.split())
    assert not (tmp_path / "out").exists()
