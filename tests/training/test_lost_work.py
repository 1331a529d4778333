"""Without a cache, a recording or a benchmark that was stopped repeats no finished call."""

import json
import multiprocessing
import os
import signal
from collections import Counter

import pytest
from typer.testing import CliRunner

import scripted
from geo_env import load_recording
from geo_training.benchmark import load_results
from geo_training.cli import app
from mock_server import DROP, MockServer, engine_and_rewriter

ENCODER = "encoder=geo_env.synthetic.noisy:WordEncoder"
COMMANDS = {
    "record": ["train_tasks=2", "test_tasks=1", "pool_size=2", "baselines=2", "chains=1"],
    "benchmark": [
        "agents=authoritative,best_fixed,linucb,racing",
        *("train_tasks=3", "test_tasks=2", "episodes=2", "pool_size=5", "max_rewrites=1"),
        *("racing.rounds=1", "validation_tasks=0", "fidelity=null", "recording=null"),
    ],
}


@pytest.fixture
def server():
    with MockServer(engine_and_rewriter) as server:
        yield server


@pytest.fixture(params=COMMANDS)
def command(request, server, task_file):
    models = [
        f"{role}={{model: '{server.url}', concurrency: 1}}" for role in ("engine", "rewriter")
    ]
    world = [f"dataset={task_file}", "cache=false", "samples=2", "rewriter.batch_size=null"]
    return [request.param, *models, *world, ENCODER, *COMMANDS[request.param]]


def geo(*arguments, out):
    return CliRunner().invoke(app, [*arguments, "--out", str(out)], catch_exceptions=False)


def numbers(out):
    if (out / "results.json").exists():
        return load_results(out).arenas
    return [[t.scores.tolist() for t in r.rewritten.values()] for r in load_recording(out).tasks]


def asked(server):
    found = Counter(map(json.dumps, server.requests))
    server.requests.clear()
    return found


def test_a_limit_counts_all_attempts_and_no_call_is_repeated(command, server, tmp_path):
    whole = geo(*command, out=tmp_path / "whole")
    assert whole.exit_code == 0, whole.output
    needed = asked(server)
    total = needed.total()
    for limit in (3, 3, total // 2, total - 6, total - 1):
        result = geo(*command, f"max_paid_calls={limit}", out=tmp_path / "parts")
        assert (result.exit_code, "Raise max_paid_calls" in result.output) == (1, True)
        assert len(server.requests) == limit
    assert geo(*command, f"max_paid_calls={total}", out=tmp_path / "parts").exit_code == 0
    assert asked(server) == needed
    assert numbers(tmp_path / "parts") == numbers(tmp_path / "whole")
    assert not list(tmp_path.rglob("*resume"))


@pytest.mark.slow
def test_a_kill_loses_only_the_call_under_way(command, server, tmp_path):
    whole = geo(*command, out=tmp_path / "whole")
    assert whole.exit_code == 0, whole.output
    needed = asked(server)

    def kill(body):
        os.kill(process.pid, signal.SIGKILL)
        return DROP

    server.script.extend([*[engine_and_rewriter] * (needed.total() - 5), kill])
    arguments = [*command, "--out", str(tmp_path / "parts")]
    process = multiprocessing.get_context("spawn").Process(target=exec, args=(_running(arguments),))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    lost = json.dumps(server.requests[-1])
    assert geo(*command, out=tmp_path / "parts").exit_code == 0
    assert asked(server) == needed + Counter([lost])
    assert numbers(tmp_path / "parts") == numbers(tmp_path / "whole")


def _running(arguments):
    return f"from geo_training.cli import app; app({arguments!r})"


class Charging(scripted.Engine):
    paid = 0

    def __init__(self, cache, account, noise=0.0):
        super().__init__(noise)
        self.cache, self.account = cache, account

    def answer(self, requests):
        def pay(missing):
            self.account.charge()
            Charging.paid += 1
            return [True]

        for request in requests:
            self.cache.compute_missing("charging", [vars(request)], pay)
        return super().answer(requests)


@pytest.fixture
def own_models(task_file, monkeypatch):
    monkeypatch.setattr(scripted, "Charging", Charging, raising=False)
    monkeypatch.setattr(Charging, "paid", 0)
    models = ["engine=scripted:Charging", "rewriter=scripted:Rewriter"]
    return [*models, f"dataset={task_file}", "cache=false", ENCODER]


def test_a_users_engine_keeps_the_finished_calls_of_a_broken_batch(own_models, tmp_path):
    command = ["record", *own_models, *COMMANDS["record"]]
    geo(*command, out=tmp_path / "whole")
    needed, Charging.paid = Charging.paid, 0
    assert geo(*command, "max_paid_calls=2", out=tmp_path / "parts").exit_code == 1
    assert geo(*command, out=tmp_path / "parts").exit_code == 0
    assert Charging.paid == needed


def test_two_engines_of_one_name_do_not_share_their_replies(own_models, tmp_path):
    arena = "arenas.noisy={engine: {model: 'scripted:Charging', noise: 0.1}}"
    geo("benchmark", *own_models, "agents=noop", "fidelity=null", arena, out=tmp_path)
    exact, noisy = (each.gains("noop", "word") for each in load_results(tmp_path).arenas)
    assert (exact.any(), noisy.all()) == (False, True)
