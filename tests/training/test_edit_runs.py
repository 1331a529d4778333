"""Runs and benchmarks in the edit world."""

import gymnasium as gym
import numpy as np
import pytest

import geo_agents
from geo_env import ConfigError
from geo_training.benchmark import benchmark, load_benchmark_config, load_results
from geo_training.config import load_config
from geo_training.results.analyses import regret_exponents
from geo_training.results.schema import ArenaResults, Conduct, Run
from runs import geo_train, summary_of

FEW = ["dataset=builtin-facts", "train_tasks=3", "test_tasks=2", "validation_tasks=0"]


@pytest.mark.parametrize("agent", ["racing", "agenticgeo"])
def test_evolution_finds_rules_beyond_the_seeds_and_its_planner_loads(agent, tmp_path):
    result = geo_train(
        "env=edit",
        f"agent={agent}",
        "budget=1500",
        "train_tasks=100",
        "test_tasks=30",
        out=tmp_path,
    )
    assert result.exit_code == 0, result.output
    env = gym.make("GEO-Edit-v0", split="test", strategies=tmp_path)
    assert any(len(rule.genotype.edit.prefers) > 1 for rule in env.unwrapped.pool)
    gains = geo_agents.evaluate(geo_agents.load(tmp_path), env)[:30]
    assert gains == pytest.approx(summary_of(tmp_path)["held_out"]["gains_by_task"]["planner"])
    assert gains.mean() > 0.1
    assert 1490 < load_results(tmp_path).notes["engine_calls"] <= 1500


def test_all_of_agenticgeo_runs_on_the_editor(tiny_model, call_cache, tmp_path):
    models = [f"critic.model={tiny_model}", f"evolver.model={tiny_model}", f"cache={call_cache}"]
    result = geo_train("quick", *FEW, *models, "evolution.iterations=2", out=tmp_path)
    assert result.exit_code == 0, result.output
    example = summary_of(tmp_path)["held_out"]["example"]
    assert example["after"]["document"] != example["before"]["document"]
    assert "Before: " in result.output and "After: " in result.output
    assert geo_agents.load(tmp_path).critic.settings.observes_edits
    assert (tmp_path / "evolver" / "weights.safetensors").exists()


@pytest.mark.parametrize("agent", ["linucb", "racing"])
def test_the_edit_world_takes_any_engine(agent, call_cache, tmp_path):
    world = ["env=edit", "engine=scripted:Quoting", f"cache={call_cache}", "budget=60"]
    result = geo_train(*world, *FEW, f"agent={agent}", out=tmp_path)
    assert result.exit_code == 0, result.output
    results = load_results(tmp_path)
    assert results.arenas[0].engine == "quoting engine"
    assert 0 < results.notes["work"]["training"]["engine_calls"] <= 60
    # An untouched page is measured afresh too.
    assert results.arenas[0].gains("noop", "overall").all()


def test_a_benchmark_has_planners_policies_and_ceilings_on_one_budget(tmp_path):
    changes = ["env=GEO-Edit-v0", "seeds=1", "budget=1200", "train_tasks=50", "test_tasks=30"]
    config = load_benchmark_config("default", [*changes, "agents=swap,seeds,linucb,agenticgeo"])
    (arena,) = benchmark(config, tmp_path).arenas
    assert arena.unranked == ["greedy", "optimal"]
    for name in ("linucb", "agenticgeo", "best_sequence"):
        assert 1050 < arena.conduct(name, "training_calls")[0] <= 1200
        assert (arena.gains(name, "overall") <= arena.gains("optimal", "overall")).all()
    report = (tmp_path / "results.md").read_text(encoding="utf-8")
    assert "NDCG@1" in report and "exponents of regret" in report
    assert (tmp_path / "plots" / "held_out_regret.svg").exists()


def test_a_planners_held_out_curve_ends_at_its_gain_under_the_benchmarks_stop_rule(tmp_path):
    changes = ["seeds=1", "budget=700", "train_tasks=50", "test_tasks=30", "agents=swap,agenticgeo"]
    (arena,) = benchmark(load_benchmark_config("edits", changes), tmp_path).arenas
    *_, gain = arena.runs["agenticgeo"][0].conduct.curves["gain/held_out"][-1]
    assert gain == pytest.approx(100 * arena.gains("agenticgeo", "overall").mean())


def test_held_out_regret_that_falls_with_the_root_of_the_calls_has_the_exponent_a_half():
    calls = np.arange(1, 101) * 100
    gains = 30 - np.diff(200 * np.sqrt(calls), prepend=0) / 100
    curves = {"gain/held_out": list(zip(calls, calls, gains, strict=True))}
    runs = {
        name: [Run({"overall": [0.0]}, {"overall": [0.3]}, Conduct(curves=known))]
        for name, known in (("optimal", {}), ("learner", curves))
    }
    found = regret_exponents(ArenaResults("main", "", "", ["task"], runs=runs), "overall")
    assert found["learner"][1].mean == pytest.approx(0.5)


@pytest.mark.parametrize("change", ["report_env=live", "rewriter=some/model"])
def test_edits_mix_with_no_other_actions(change):
    with pytest.raises(ConfigError, match="actions of its own"):
        load_config("default", ["env=edit", change])


def test_a_users_agent_loads_again(tmp_path):
    agent = "agent=geo_agents:Swap"
    assert geo_train("env=edit", agent, "budget=50", "test_tasks=3", out=tmp_path).exit_code == 0
    gains = geo_agents.evaluate(geo_agents.load(tmp_path), gym.make("GEO-Edit-v0", split="test"))
    assert gains[:3] == pytest.approx(summary_of(tmp_path)["gains_by_task"]["agent"])
