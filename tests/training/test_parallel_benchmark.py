"""`geo benchmark` with `jobs` and `ray`."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

import ray_cluster
from geo_env import ConfigError, GEOError, SpendingLimitError
from geo_env.models.ledger import Ledger
from geo_env.models.shared_ledger import SharedLedger
from geo_training.benchmark import benchmark, load_benchmark_config, load_results
from geo_training.cli import app
from mock_server import MockServer, chat, engine_and_rewriter

ROOT = Path(__file__).parents[2]
KEY = "sk-3f9a1c77e2d04b58"
MORTAL = """
import os, pathlib, signal

class Agent:
    def __init__(self, envs, seed):
        self.seed = seed

    def act(self, observation, info):
        for life in pathlib.Path().glob(f"death-of-{self.seed}-*"):
            life.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return 0 if info["applied"] else 1
"""


@pytest.fixture(autouse=True)
def in_a_folder_with_an_agent(tmp_path, monkeypatch):
    (tmp_path / "mortal.py").write_text(MORTAL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("MOCK_KEY", KEY)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("mortal", None)


@pytest.fixture
def server():
    def slowly(body):
        time.sleep(0.01)  # so that requests overlap
        return engine_and_rewriter(body)

    with MockServer(slowly) as server:
        server.key = KEY
        yield server


@pytest.fixture
def live(server, task_file):
    model = f"{{model: '{server.url}', concurrency: 4, api_key_env: MOCK_KEY}}"
    return [
        *(f"engine={model}", f"rewriter={model}", "rewriter.batch_size=null", "samples=2"),
        *(f"dataset={task_file}", "cache=false", "fidelity=null", "recording=null"),
        *("encoder=geo_env.synthetic.noisy:WordEncoder", "agents=authoritative,linucb", "seeds=2"),
        *("train_tasks=3", "episodes=16", "comparator_tasks=1", "pool_size=4", "max_rewrites=1"),
    ]


def run(out, *changes):
    return benchmark(load_benchmark_config("default", changes), out)


def asked(server):
    found = Counter(map(json.dumps, server.requests))
    server.requests.clear()
    return found


def ledgers(path, *limits):
    pair = SharedLedger(*limits), SharedLedger(*limits)
    for name, ledger in zip("ab", pair, strict=True):
        ledger.journal.open(path / "journal.jsonl")
        ledger.holder = name
    return pair


def test_ledgers_on_one_file_keep_one_limit(tmp_path):
    def spend(shared):
        entrant, calls = Ledger(within=shared), 0
        with pytest.raises(SpendingLimitError, match="90 of 100 tokens"):
            while True:
                with entrant.holding(20):
                    entrant.spend("engine", 10)
                calls += 1
        return calls

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(spend, ledgers(tmp_path, None, 100) * 2)) == 9


def test_a_dead_workers_batch_is_set_aside_until_it_is_released(tmp_path):
    dead, alive = ledgers(tmp_path, 5, None)
    batch = Ledger(within=dead).holding_batch([1] * 4)
    assert batch.__enter__() == 4
    with alive.holding_batch([1] * 9) as count:
        assert count == 1
    alive.release("a")
    with alive.holding_batch([1] * 9) as count:
        assert count == 5
    batch.__exit__(None, None, None)


def test_a_line_that_a_dead_worker_left_unfinished_harms_nobody(tmp_path):
    first, second = (ledger.journal for ledger in ledgers(tmp_path, None, None))
    first.put("a", 1)
    with (tmp_path / "journal.jsonl").open("a") as file:
        file.write('["b", "a long reply that was cut sh')
    first.put("c", 3)
    assert [second.get(key) for key in "abc"] == [1, None, 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("jobs=0", "greater than 0"),
        ("jobs=5", "more requests at once than its concurrency of 4"),
        ("ray=local", "without one, set jobs"),
        ("gpus_per_job=1", "set ray"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(change, message, live):
    with pytest.raises(ConfigError, match=message):
        run("out", *live, change)
    assert not Path("out").exists()


def test_without_ray_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ConfigError, match=r"pip install .\.\[ray\]"):
        run("out", "env=replay", "ray=127.0.0.1:1")


@pytest.mark.slow
def test_the_manuals_command_gives_a_serial_runs_results():
    page = (ROOT / "docs" / "guides" / "benchmark.md").read_text(encoding="utf-8")
    command = shlex.split(re.search(r"^geo (benchmark.*jobs=.*)", page, re.M)[1], comments=True)
    small = ["agents=swap,linucb,ppo", "seeds=2", "budget=200", "test_tasks=10", "evaluations=2"]
    result = CliRunner().invoke(app, [*command, *small, "jobs=2"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    serial = benchmark(load_benchmark_config("edits", small), "serial")
    assert load_results(command[-1]) == serial
    assert list(load_results(command[-1]).arenas[0].runs) == list(serial.arenas[0].runs)


@pytest.mark.slow
def test_limits_and_concurrency_hold_over_all_workers_and_jobs_may_change(live, server):
    sharing = ["variants.a={agent: racing}", "variants.b={agent: racing, stop: fixed}"]
    live += [*sharing, "racing.rounds=1", "validation_tasks=0", "arenas.few={tasks: 2}"]
    serial, needed = run("serial", *live), asked(server)
    limit = needed.total() // 2
    with pytest.raises(SpendingLimitError, match=f"^{limit} calls"):
        run("out", *live, "jobs=2", f"max_paid_calls={limit}")
    assert len(server.requests) == limit
    with pytest.raises(SpendingLimitError):
        run("out", *live, f"max_paid_calls={limit + 5}")
    assert len(server.requests) == limit + 5
    assert run("out", *live, "jobs=2") == serial
    assert asked(server).keys() == needed.keys()
    assert server.most_at_once <= 4
    assert len(list(Path("out/runs").iterdir())) == 2  # the variants share one for each seed


@pytest.mark.slow
def test_all_entrants_meet_one_baseline_on_a_server_that_ignores_seeds(live, server):
    def at_random(body):
        return engine_and_rewriter(body | {"seed": time.perf_counter_ns()})

    server.default = at_random
    (arena,) = run("out", *live, "jobs=2", "seeds=1").arenas
    assert len({str(runs[0].baselines) for runs in arena.runs.values()}) == 1


@pytest.mark.slow
def test_a_killed_worker_loses_only_its_piece(recording):
    replay = ["env=replay", f"recording={recording}", "episodes=32", "seeds=2"]
    replay += ["agents=mortal:Agent,linucb"]
    serial = run("serial", *replay)
    for death in ("0-once", "1-once", "1-twice"):
        Path(f"death-of-{death}").touch()
    with pytest.raises(GEOError, match="died twice on mortal:Agent, with seed 1 in the"):
        run("out", *replay, "jobs=2")
    whole, kept = (
        {path.relative_to(out) for path in Path(out).rglob("scores-*")} for out in ("serial", "out")
    )
    (lost,) = whole - kept
    assert lost.match("agents/mortal-*/seed-1/*")
    assert run("out", *replay) == serial


@pytest.mark.slow
def test_the_workers_of_a_killed_command_stop_paying(live, server):
    def kill(body):
        workers.extend(psutil.Process(command.pid).children())
        command.kill()
        time.sleep(60)  # a worker that lives on waits for this reply
        return chat("Late.")

    server.script.append(kill)
    workers, program = [], "from geo_training.cli import app; app()"
    arguments = ["benchmark", *live, "jobs=2", "seeds=1", "--out", "out"]
    with subprocess.Popen([sys.executable, "-c", program, *arguments]) as command:
        assert command.wait() < 0
    alive = psutil.wait_procs(workers, timeout=5)[1]
    assert workers
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)


@pytest.mark.slow
def test_a_two_node_cluster(live, server, monkeypatch):
    live += ["agents=linucb,mortal:Agent"]
    serial = run("serial", *live)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, sys.path)))
    with ray_cluster.two_nodes() as (address, logs), socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ConfigError, match="Cannot join"):
            run("none", *live, f"ray=127.0.0.1:{unused.getsockname()[1]}")
        import ray

        with ray.init(address):  # a program's own connection stays open, and keeps its workers
            live += [f"ray={address}"]
            with pytest.raises(ConfigError, match=r"No node .* GPUs"):
                run("none", *live, "gpus_per_job=1")
            Path("death-of-1-once").touch()
            assert run("out", *live) == serial
            assert (server.most_at_once <= 4, Path("death-of-1-once").exists()) == (True, False)
            monkeypatch.setenv("ONLY_HERE", KEY)
            with pytest.raises(ConfigError, match=r"^On .*ONLY_HERE, which is not set"):
                run("keyless", *live, "engine.api_key_env=ONLY_HERE")
        # Nobody holds the folder then, as a node with a disk of its own would find.
        monkeypatch.setattr("geo_training.resuming.folder._LOCK_FILE", ".elsewhere")
        with pytest.raises(ConfigError, match=r"^On .*does not share .*unshared"):
            run("unshared", *live)
        files = [path for top in (logs, ".") for path in Path(top).rglob("*") if path.is_file()]
        assert any(path.name.startswith("worker-") for path in files)
        assert not [path for path in files if KEY.encode() in path.read_bytes()]
