"""Racing and AgenticGEO on the simulator, and what a paper needs from a benchmark there."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import geo_agents
import scripted
from events import read_curves
from geo_env import ConfigError, load_recording, load_tasks
from geo_training.benchmark import benchmark, load_benchmark_config, load_results
from geo_training.benchmark.entrants import entrants
from geo_training.config import load_config
from geo_training.results.standings import standings
from geo_training.world import RunWorld
from runs import geo_train, summary_of

SIMULATED = ["env=sim", "simulator.critic=scripted:Critic"]


@pytest.mark.parametrize("agent", ["agenticgeo", "racing"])
@pytest.mark.parametrize("report_env", ["sim", "live"])
def test_an_archive_evolves_on_the_simulator(config_file, agent, report_env, tmp_path, monkeypatch):
    engine = scripted.noisy_engine()
    monkeypatch.setattr(scripted, "noisy_engine", lambda: engine)
    own = ["racing.rounds=4"] if agent == "racing" else ["stop=fixed"]
    changes = [f"agent={agent}", f"report_env={report_env}", *SIMULATED, *own]
    result = geo_train(config_file, *changes, out=tmp_path)
    assert result.exit_code == 0, result.output
    summary, curves = summary_of(tmp_path), read_curves(tmp_path / "tensorboard")
    assert (summary["iterations"], summary["engine"]) == (4, "predicted by scripted:Critic")
    assert summary["seed_gains"]["authoritative"]["mean"] == pytest.approx(0.05, abs=0.02)
    assert summary["archive"]["size"] > 9
    assert list(curves["engine_calls"].values()) == [80, 89, 98, 107, 116]
    assert "regret/predicted_estimated_cumulative" in curves
    assert ("gain/predicted_held_out" in curves) == (report_env == "sim")
    assert summary["held_out"]["planner_steps"] == (1 if agent == "racing" else 3)
    tested = {task.query for task in scripted.make_tasks()[19:]} if report_env == "live" else set()
    assert {request.query for request in engine.requests} == tested
    assert isinstance(geo_agents.load(tmp_path).critic, geo_agents.FastCritic) == (
        agent == "racing"
    )


def test_a_recording_without_texts_needs_the_fast_critic(config_file, recording, tmp_path):
    changes = ["env=sim", "dataset=builtin", f"recording={recording}"]
    assert "Set critic_class=fast" in geo_train(config_file, *changes, out=tmp_path / "a").output
    builtin = ["agent=agenticgeo", "env=GEO-Sim-v0", "recording=msmarco"]
    assert load_config("default", builtin).critic_class == "fast"


@pytest.fixture(scope="module")
def simulated(config_file, recording):
    world = [f"base={config_file}", f"recording={recording}", "fidelity=null", *SIMULATED]
    return lambda *changes: load_benchmark_config("default", [*world, *changes])


@pytest.mark.slow
def test_a_benchmark_has_ceilings_curves_and_any_reference(simulated, tmp_path):
    changes = ["dataset=builtin", "critic_class=fast", "evolver=null", "racing.rounds=3", "seeds=2"]
    changes += [
        "agents=racing,agenticgeo,linucb,best_fixed",
        "episodes=320",
        "reference=best_fixed",
    ]
    results = benchmark(simulated(*changes), tmp_path)
    rows = {row.agent: row for row in standings(results.arenas[0], "word", results.reference)}
    # Of the 5 test tasks 3 are on cooking. Both tones together are worth 0.1 on any task.
    assert rows["optimal"].gains["word"].mean == pytest.approx(0.2)
    assert rows["best_sequence"].gains["word"].mean == pytest.approx(0.1, abs=0.01)
    assert (rows["optimal"].control, rows["racing"].control) == (True, False)
    assert rows["linucb"].against_reference.against == "best_fixed"
    assert "| Against best_fixed | Against noop |" in (tmp_path / "results.md").read_text()
    for name in ("learning", "regret", "held_out", "gains"):
        assert (tmp_path / "plots" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    assert "FillBetween" in (tmp_path / "plots" / "regret.svg").read_text()
    assert "Held-out gain during training" in (tmp_path / "report.html").read_text()
    curves = read_curves(*tmp_path.glob("tensorboard/linucb-*"))
    low, mean, high = (
        curves[f"over_seeds/regret/cumulative/{end}"] for end in ("low", "mean", "high")
    )
    assert low[max(mean)] < mean[max(mean)] < high[max(mean)]
    for name in ("linucb", "racing", "agenticgeo"):
        (run, _) = results.arenas[0].runs[name]
        final = 100 * results.arenas[0].gains(name, "word")[0].mean()
        assert run.conduct.curves["gain/held_out"][-1][2] == pytest.approx(final)
    assert load_results(tmp_path) == results


@pytest.mark.slow
def test_a_benchmark_trains_on_the_simulator_and_reports_elsewhere(simulated, tmp_path):
    config = simulated(
        "report_env=live", "recording=null", "agents=agenticgeo,planner", "evolver=null"
    )
    results = benchmark(config, tmp_path)
    assert (results.env, results.arenas[0].engine) == ("live", "scripted engine")
    assert set(results.arenas[0].agents) == {"noop", "agenticgeo", "planner"}
    assert summary_of(*tmp_path.glob("runs/*"))["env"] == "sim"


def test_watching_the_held_out_gain_changes_no_training(recording, tmp_path):
    world = ["agent=thompson", "env=replay", f"recording={recording}", "episodes=100"]
    for count in (0, 5):
        geo_train(*world, f"evaluations={count}", out=tmp_path / str(count))
    blind, watched = (read_curves(tmp_path / name / "tensorboard") for name in "05")
    assert len(watched["gain/held_out"]) == 5
    assert watched.items() > blind.items()


def test_the_sweeps_vary_what_the_paper_varies():
    runs = {e.name: e.run_config(0) for e in entrants(load_benchmark_config("sweeps"))}
    assert (runs["max_rewrites=4"].max_rewrites, runs["max_rewrites=4"].stop) == (4, "fixed")
    archive = runs["archive.capacity=35"].archive
    assert (archive.capacity, archive.pool_size) == (35, 35)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("test_split=train", "also a training task"),
        ("budget=200", "which budget is for"),
        ("simulator.pessimism=1", "which simulator is for"),
        ("agent_settings.explorashun=1", "No agent takes agent_settings.explorashun"),
        ("reference=ppo", "one of the entrants"),
        ("agents=racing", "racing cannot run on GEO-Replay-v0"),
    ],
)
def test_the_replay_refuses_what_it_cannot_obey(change, message, tmp_path):
    with pytest.raises(ConfigError, match=message):
        benchmark(
            load_benchmark_config("default", ["env=replay", "agents=linucb", change]),
            tmp_path / "out",
        )
    assert not (tmp_path / "out").exists()


def test_a_setting_that_nothing_reads_is_reported(caplog):
    load_config("default", ["agent=linucb", "env=sim"])
    load_benchmark_config("default", ["env=replay", "episodes=5"])
    assert not caplog.text
    load_config("default", ["episodes=5"])
    load_benchmark_config("default", ["env=replay", "engine=extractive", "racing.rounds=1"])
    assert [r.args[0] for r in caplog.records] == ["episodes", "engine, racing"]


@pytest.mark.parametrize("name", ["GEO-v0", "GEO-Text-v0", "GEO-Sim-v0", "GEO-Replay-v0"])
def test_every_environment_cuts_train_into_fit_and_validation(name, call_cache):
    live = {"engine": scripted.Engine(), "cache": call_cache}
    arguments = {"GEO-v0": live | {"rewriter": scripted.Rewriter()}, "GEO-Text-v0": live}
    fit, validation, train = (
        gym.make(name, split=split, **arguments.get(name, {})).unwrapped.tasks
        for split in ("fit", "validation", "train")
    )
    assert fit + validation == train
    assert len(validation) == (7 if name in arguments else 40)


def test_a_run_that_is_judged_on_validation_learns_nothing_of_it(task_file):
    world = RunWorld(load_config("default", [f"dataset={task_file}", "test_split=validation"]))
    assert world.train_tasks + world.test_tasks == load_tasks(task_file, "train")
    world = RunWorld(
        load_config("default", ["agent=planner", "env=replay", "test_split=validation"])
    )
    fitted = geo_agents.FastCritic.fit(load_recording().select("fit"))
    assert (len(world.train_tasks.tasks), len(world.test_tasks.tasks)) == (160, 40)
    assert np.allclose(world.critic.weights, fitted.weights)


def test_a_run_takes_its_recordings_encoder(task_file, tmp_path):
    from geo_training.config import RecordConfig
    from geo_training.recording import record

    world = {
        "dataset": task_file,
        "engine": "scripted:Engine",
        "rewriter": "scripted:Rewriter",
        "cache": False,
    }
    encoder = "geo_env.synthetic.noisy:WordEncoder"
    record(RecordConfig(encoder=encoder, chains=0, baselines=1, **world), tmp_path / "r.npz")
    changes = [f"{key}={value}" for key, value in world.items()] + ["racing.rounds=1"]
    for out, change in (("a", f"recording={tmp_path / 'r.npz'}"), ("b", f"encoder={encoder}")):
        assert geo_train(*changes, change, out=tmp_path / out).exit_code == 0
        assert geo_agents.load(tmp_path / out).critic.layout.encoder == encoder


@pytest.mark.parametrize(
    "arguments",
    ["agent=linucb env=replay episodes=32", "agent=agenticgeo critic.epoch=1", "agent=ppo sead=1"],
)
def test_a_bandits_run_and_a_mistake_load_no_torch(arguments, tmp_path):
    program = (
        "import sys, geo_agents; from geo_training.cli import app; "
        "code = app(sys.argv[1:], standalone_mode=False); "
        "print(code, {'torch', 'transformers'} & {*sys.modules})"
    )
    command = [sys.executable, "-c", program, "train", *arguments.split(), "--out", tmp_path]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    assert printed.splitlines()[-1] == ("None set()" if "linucb" in arguments else "1 set()")
