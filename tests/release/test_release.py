"""What the release e20f817 stored still opens, and what it exported still imports."""

import json
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from geo_training.policies import print_policy_summary, train_policy
from rich.console import Console
from typer.testing import CliRunner

import geo_agents
import scripted
from geo_env import FastCritic, load_recording, seed_strategies
from geo_env.models import CallCache, ModelClient, Request, encoders
from geo_training.benchmark import load_results, write_report
from geo_training.cli import app
from geo_training.config import load_config
from geo_training.train import train
from runs import summary_of

STORED = Path(__file__).parent / "e20f817"
COMMANDS, NAMES = (json.loads((STORED / f"{n}.json").read_text()) for n in ("commands", "names"))
RUNS = ("agenticgeo", "racing", "linucb", "planner", "ppo")


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))


@pytest.fixture
def asked(monkeypatch):
    """The engine's requests."""
    requests, answer = [], scripted.Engine.answer
    monkeypatch.setattr(scripted.Engine, "answer", lambda e, r: requests.extend(r) or answer(e, r))
    return requests


def again(out, *more):
    command = [*COMMANDS[out].split(), *more, "--out", out]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("module", NAMES)
def test_every_public_name_imports(module):
    for name in NAMES[module].split():
        assert getattr(import_module(module), name) is not None


def test_a_moved_module_can_be_the_first_import():
    program = (
        "from geo_env.simulation import *; from geo_training.regret import RegretLogger; "
        "import geo_agents.evolution; print(PooledCritic.__name__, geo_agents.evolution.Move('x'))"
    )
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert printed.stdout.startswith("PooledCritic Move("), printed.stderr


@pytest.mark.parametrize("run", RUNS)
def test_a_finished_run_is_printed_again_and_its_agent_plays(run, asked, make_env):
    before, summary = contents(run), summary_of(Path(run))
    gain = list(summary.get("held_out", summary)["gains"].values())[-1]
    assert f"{100 * gain['mean']:+.1f} ({100 * gain['low']:+.1f} to" in again(run)
    assert not asked
    assert before.items() <= contents(run).items()
    env = make_env(strategies=run if "archive" in summary else "seeds")
    assert np.isfinite(geo_agents.evaluate(geo_agents.load(run), env)).all()


def test_the_functions_return_the_summaries_as_they_were(capsys):
    evolved = train(load_config("racing/config.yaml"), "racing")
    stored = summary_of(Path("racing"))["held_out"]["gains"]["planner"]
    assert vars(evolved.held_out.gains["planner"]) == stored
    print_policy_summary(policy := train_policy(load_config("ppo/config.yaml"), "ppo"), Console())
    assert policy.gains["agent"].points() in capsys.readouterr().out


@pytest.mark.parametrize("run", ["racing", "linucb", "planner"])
def test_the_same_command_gives_the_same_gains_today(run):
    stored = summary_of(Path(run))
    shutil.rmtree(run)
    again(run)
    before, now = (s.get("held_out", s) for s in (stored, summary_of(Path(run))))
    assert before.keys() <= now.keys()
    for name, gains in before["gains_by_task"].items():
        assert now["gains_by_task"][name] == pytest.approx(gains, abs=1e-6)


@pytest.mark.parametrize(("agent", "answered"), [("agenticgeo", 49), ("racing", 23)])
def test_an_interrupted_run_ends_as_it_would_have(agent, answered, asked):
    again(f"{agent}-interrupted")
    resumed, unbroken = (summary_of(Path(run)) for run in (f"{agent}-interrupted", agent))
    work = unbroken["work"]["training"]
    assert resumed["work"]["training"] == work | {"filtered_tasks": []}
    # Of the held-out calls, each of 2 tasks has a baseline and up to three different texts.
    assert len(asked) <= work["engine_calls"] + work["unbudgeted_calls"] - answered + 2 * 4
    pools = (
        geo_agents.Archive.load(f"{run}/archive.json").pool()
        for run in (f"{agent}-interrupted", agent)
    )
    assert set(next(pools)) == set(next(pools))  # seeds that tie may come in any order


def test_an_interrupted_policy_starts_again():
    again("thompson-interrupted")
    assert summary_of(Path("thompson-interrupted"))["episodes"] == 8


def test_the_critics_and_the_evolver_work():
    seeds, (task, *_) = seed_strategies(), scripted.make_tasks()
    for critic in (
        geo_agents.LMCritic.load("agenticgeo/critic"),
        FastCritic.load("planner/critic"),
        geo_agents.PooledCritic.load("racing/critic"),
    ):
        assert len(set(critic.score(task.query, task.document, seeds))) > 1
    evolver, state = geo_agents.LMEvolver.load("agenticgeo/evolver"), critic.start("law", "A page.")
    assert len(evolver.propose(state, geo_agents.evolution.Parents(*seeds[:2]), 2)) == 2


def test_the_recording_plays_and_grows(asked):
    env = gym.make("GEO-Replay-v0", recording="recording.npz", metric="word")
    gains = geo_agents.evaluate(geo_agents.Fixed(env, strategy="authoritative"), env)
    assert gains == pytest.approx([0.2, -0.1, 0.2], abs=0.06)
    again("recording.npz")
    assert not asked
    again("recording.npz", "train_tasks=4")
    assert len(load_recording("recording.npz").tasks) == 6


@pytest.mark.parametrize("folder", ["replay-benchmark", "live-benchmark"])
def test_a_benchmark_resumes_without_a_call_and_grows(folder, asked):
    stored, pieces = load_results(folder), contents(f"{folder}/agents")
    write_report(stored, "report")
    again(folder)
    assert not asked
    assert stored.arenas[0].runs.items() <= load_results(folder).arenas[0].runs.items()
    assert pieces.items() <= contents(f"{folder}/agents").items()
    again(folder, "variants.more={agent: fluency}")
    assert "more" in load_results(folder).arenas[0].runs


def test_a_benchmarks_agents_meet_a_new_arena_without_training_again(asked):
    """AutoGEO's server is gone, so it could not."""
    stored = load_results("live-benchmark").arenas[0]
    again("live-benchmark", "arenas.one={tasks: 1}")
    arena = load_results("live-benchmark").arenas[1]
    assert {request.query for request in asked} == {stored.task_ids[0].replace("-", " ")}
    assert len(list(Path("live-benchmark/runs").iterdir())) == 1
    for name in ("agenticgeo", "autogeo", "best_fixed", "authoritative"):
        assert arena.gains(name, "word")[0, 0] == stored.gains(name, "word")[0, 0]
        assert arena.conduct(name, "training_calls") == stored.conduct(name, "training_calls")


def test_the_cache_answers(monkeypatch):
    cache, model = CallCache("cache"), scripted.Model(lambda request: "Asked again.")
    request = Request(system="Be brief.", prompt="Why?", max_tokens=9, temperature=1, seed=3)
    assert ModelClient(model, cache).generate([request])[0].replies[0].text == "Because."
    monkeypatch.setattr(encoders, "_load", None)
    assert (
        encoders.SentenceEncoder(encoders.DEFAULT_ENCODER, cache).encode(["law lease"]).size == 384
    )


def test_a_pages_result_is_known_as_ours_and_made_the_same():
    stored = json.loads(Path("page/result.json").read_text())
    again("page")
    made = json.loads(Path("page/result.json").read_text())
    for key in ("version", "verdict", "text", "passages", "critic_trained_for"):
        assert made[key] == stored[key]
