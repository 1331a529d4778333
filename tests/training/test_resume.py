"""A run that was stopped in any way ends as an unbroken one does, and pays for nothing twice."""

import json
import os
import signal
import time
from collections import Counter
from multiprocessing.connection import wait
from pathlib import Path
from types import SimpleNamespace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import geo_agents
import scripted
from geo_agents import LMCritic
from geo_env import ModelError
from mock_server import DROP, MockServer, engine_and_rewriter
from runs import geo_train, start_train, summary_of

# The run makes 76 calls to label, 6 steps to align, 27 to 29 calls to evolve, and then evaluates.
LABELLING, EVOLVING, EVALUATING = 30, 90, 112
RESULTS = ("archive.json", "critic/weights.safetensors", "evolver/weights.safetensors")


class Recorder:
    """Answers requests, and keeps those that it answered."""

    def __init__(self):
        self.answered, self.tokens, self.fault = [], 0, lambda answered: False

    def __call__(self, body):
        if self.fault(len(self.answered)):
            return DROP
        response = engine_and_rewriter(body)
        self.answered.append(json.dumps(body))
        self.tokens += sum(response.body["usage"].values())
        return response


@pytest.fixture(scope="module")
def server():
    with MockServer() as running:
        yield running


@pytest.fixture
def recorder(server, unbroken):
    server.default = Recorder()
    return server.default


@pytest.fixture(scope="module")
def command(config_file, server):
    """Without a cache, so that only the run folder can remember anything."""
    model = json.dumps({"model": server.url, "concurrency": 1, "retries": 0})
    sizes = """
        train_tasks=3 validation_tasks=1 test_tasks=2 tasks_per_batch=2 samples=2 cache=false
        evolution.iterations=3 evolution.exploit=2 evolution.explore=2
    """
    return [config_file, f"engine={model}", f"rewriter={model}", *sizes.split()]


@pytest.fixture(scope="module")
def unbroken(command, server, tmp_path_factory):
    folder, server.default = tmp_path_factory.mktemp("unbroken"), Recorder()
    assert geo_train(*command, out=folder).exit_code == 0
    return SimpleNamespace(folder=folder, **vars(server.default))


@pytest.fixture
def assert_resumes(command, recorder, unbroken, tmp_path):
    def check(*changes, lost_calls=0):
        recorder.fault = lambda answered: False
        result = geo_train(*command, *changes, out=tmp_path)
        assert result.exit_code == 0, result.output
        for name in RESULTS:
            assert (tmp_path / name).read_bytes() == (unbroken.folder / name).read_bytes()
        assert curves(tmp_path) == curves(unbroken.folder)
        assert set(recorder.answered) == set(unbroken.answered)
        assert len(recorder.answered) - len(unbroken.answered) <= lost_calls
        ignored = {"seconds": None} | ({"work": None} if lost_calls else {})
        assert summary_of(tmp_path) | ignored == summary_of(unbroken.folder) | ignored
        assert not (tmp_path / "resume").exists()

    return check


def curves(folder):
    events = EventAccumulator(str(folder / "tensorboard")).Reload()
    return {t: [(e.step, e.value) for e in events.Scalars(t)] for t in events.Tags()["scalars"]}


def paid(folder, what):
    stages = summary_of(folder)["work"].values()
    return sum(s[role][f"paid_{what}"] for s in stages for role in s if role.endswith("_model"))


def exit_code(process):
    process.join(120)
    return process.exitcode


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stop", "code", "calls"),
    [
        (signal.SIGKILL, -9, LABELLING),
        (signal.SIGKILL, -9, EVOLVING),
        (signal.SIGKILL, -9, EVALUATING),
        (signal.SIGINT, 130, EVOLVING),
    ],
)
def test_a_run_that_was_killed(command, recorder, assert_resumes, tmp_path, stop, code, calls):
    def kill(answered):
        if answered == calls:
            time.sleep(0.2)  # the last reply is being stored
            os.kill(process.pid, stop)
            wait([process.sentinel], 60)
        return answered == calls

    recorder.fault = kill
    process = start_train(*command, out=tmp_path)
    assert exit_code(process) == code
    assert (tmp_path / "agent.json").exists() == (calls == EVALUATING)
    assert_resumes()


@pytest.mark.slow
@pytest.mark.parametrize("step", [2, 4, 8], ids=["warming up", "aligning", "calibrating"])
def test_a_critic_goes_on_from_its_last_step(command, assert_resumes, tmp_path, monkeypatch, step):
    assert exit_code(start_train(*command, out=tmp_path, kill_at_critic_step=step)) == -9
    steps, original = [], LMCritic._step
    monkeypatch.setattr(LMCritic, "_step", lambda *given: steps.append(1) or original(*given))
    assert_resumes()
    assert len(steps) == 6 + 3 - (step - 1)


@pytest.mark.slow
@pytest.mark.parametrize("largest_file", [10_000, 100_000], ids=["journal", "checkpoint"])
def test_a_run_whose_disk_filled_up(command, assert_resumes, tmp_path, largest_file):
    assert exit_code(start_train(*command, out=tmp_path, largest_file=largest_file)) == 1
    # The reply that did not fit, and the one under way, had nowhere to go.
    assert_resumes(lost_calls=2)


@pytest.mark.slow
def test_a_run_whose_server_died_again_and_again(command, recorder, assert_resumes, tmp_path):
    for calls in (LABELLING, EVOLVING, EVALUATING):
        recorder.fault = lambda answered, calls=calls: answered == calls
        result = geo_train(*command, out=tmp_path)
        assert (result.exit_code, "Check the server" in result.output) == (1, True)
    assert_resumes("engine.retries=2")


def test_a_finished_run_is_only_printed_again(command, recorder, unbroken):
    result = geo_train(*command, out=unbroken.folder)
    assert (result.exit_code, recorder.answered) == (0, [])
    assert "Held-out gain" in result.output


def test_the_summary_has_what_the_server_counted(unbroken):
    assert paid(unbroken.folder, "calls") == len(unbroken.answered)
    assert paid(unbroken.folder, "tokens") == unbroken.tokens
    # Each task has one baseline for all three agents, and their last texts.
    held_out = summary_of(unbroken.folder)["work"]["held_out"]
    usage = held_out["engine_model"]
    assert usage["paid_calls"] + usage["cached_calls"] == held_out["engine_calls"] == 2 * 4


def test_a_limit_on_calls_pauses_the_run(command, recorder, assert_resumes, tmp_path):
    for limit in (LABELLING, LABELLING, EVOLVING):
        result = geo_train(
            *command, f"max_paid_calls={limit}", "engine.concurrency=8", out=tmp_path
        )
        assert (result.exit_code, "Raise max_paid_calls" in result.output) == (0, True)
        assert len(recorder.answered) == paid(tmp_path, "calls") == limit
        assert summary_of(tmp_path)["has_agent"] == (limit == EVOLVING)
    assert summary_of(tmp_path)["finished"] is False
    assert geo_agents.load(tmp_path)
    assert_resumes()


@pytest.mark.slow
def test_a_limit_on_tokens_pauses_the_run(command, recorder, assert_resumes, tmp_path):
    result = geo_train(*command, "max_paid_tokens=5000", "engine.concurrency=8", out=tmp_path)
    assert (result.exit_code, "Raise max_paid_tokens" in result.output) == (0, True)
    assert 3000 < recorder.tokens == paid(tmp_path, "tokens") <= 5000
    assert_resumes()


def test_the_key_reaches_no_file_and_no_output(command, recorder, server, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "sk-very-secret")
    monkeypatch.setattr(server, "key", "sk-very-secret")
    keys = [f"{role}.api_key_env=TEST_KEY" for role in ("engine", "rewriter")]
    result = geo_train(
        *command, *keys, f"cache={tmp_path}", "max_paid_calls=5", out=tmp_path / "run"
    )
    assert len(recorder.answered) == 5
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert b"very-secret" not in b"".join([*written, result.output.encode()])


def test_changes_that_the_config_does_not_show_are_refused(
    command, recorder, server, task_file, tmp_path
):
    tasks = tmp_path / "tasks.jsonl"
    original = Path(task_file).read_text()
    tasks.write_text(original)
    arguments = [*command, f"dataset={tasks}", "max_paid_calls=1"]
    geo_train(*arguments, out=tmp_path / "run")
    tasks.write_text(original.replace("Page 0", "Sheet 0"))
    assert "began with other tasks" in geo_train(*arguments, out=tmp_path / "run").output
    tasks.write_text(original)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(server.models.body["data"][0], "root", "other/weights")
        assert "began with other models" in geo_train(*arguments, out=tmp_path / "run").output


def test_a_users_own_engine_is_not_asked_twice(config_file, tmp_path, monkeypatch):
    answered, original = Counter(), scripted.Engine.answer

    def answer(engine, requests):
        if len(answered) > 90 and not answered["failures"]:
            answered["failures"] += 1
            raise ModelError("down")
        answered.update(requests)
        return original(engine, requests)

    monkeypatch.setattr(scripted.Engine, "answer", answer)
    assert [geo_train(config_file, out=tmp_path).exit_code for _ in range(2)] == [1, 0]
    assert set(answered.values()) == {1}


def test_a_dry_run_foretells_the_calls_and_makes_none(command, recorder, unbroken, tmp_path):
    lines = geo_train(*command, "--dry-run", out=tmp_path / "run").output.splitlines()
    rows = [line.replace(",", "").split()[1:] for line in lines if line.startswith(" Total")]
    engine, rewriter = ([int(number) for number in row] for row in rows)
    # Labelling, co-evolution, one regret probe, and the held-out tasks.
    assert engine[0] == 4 * 10 + 3 * 5 + 1 + 2 * 4
    assert rewriter[0] == 4 * 9 + 3 * 4 + 1 + 2 * 4
    assert engine[2] == engine[0] * 2 * 512
    assert 0.9 < len(unbroken.answered) / (engine[0] + rewriter[0]) <= 1
    assert 0.5 < unbroken.tokens / (engine[1] + rewriter[1]) < 1
    assert not recorder.answered
    assert not (tmp_path / "run").exists()
