from functools import partial

import numpy as np
import pytest
from filelock import FileLock
from typer.testing import CliRunner

import scripted
from geo_env import ConfigError, ModelError, StorageError, load_recording
from geo_env.rewriting import Rewrite
from geo_training.cli import app
from geo_training.config import RecordConfig, read_config
from geo_training.recording import record


@pytest.fixture
def run(config_file, tmp_path):
    def run(*changes, out="scores.npz"):
        changes = ["train_tasks=4", "test_tasks=2", "tasks_per_batch=2", *changes]
        record(read_config(RecordConfig, config_file, changes), tmp_path / out)
        return load_recording(tmp_path / out)

    return run


@pytest.fixture
def engine_calls(monkeypatch):
    calls, answer = [], scripted.Engine.answer

    def counted(self, requests):
        calls.extend(requests)
        return answer(self, requests)

    monkeypatch.setattr(scripted.Engine, "answer", counted)
    return calls


def numbers(recording):
    return {
        (task.task.id, key): trial.scores.tolist()
        for task in recording.tasks
        for key, trial in [*enumerate(task.untouched), *task.rewritten.items()]
    }


def test_every_answer_is_stored_with_repeats_and_chains(run):
    recording = run("engine=scripted:Engine", "samples=3")
    assert [task.split for task in recording.tasks] == ["train"] * 4 + ["test"] * 2
    for recorded, task in zip(recording.select("train").tasks, scripted.make_tasks(), strict=False):
        assert recorded.features.shape == (776,)
        assert recorded.scores((), "word") == pytest.approx([0.2] * 12)
        lengths = [len(chain) for chain in recorded.rewritten]
        assert (lengths.count(1), lengths.count(3)) == (9, 2)
        assert all(len(set(chain)) == len(chain) for chain in recorded.rewritten)
        for chain in recorded.rewritten:
            gain = sum(scripted.true_gain(task, recording.pool[position]) for position in chain)
            assert recorded.scores(chain, "word") == pytest.approx([0.2 + gain] * 3, abs=0.005)


def test_repeats_of_the_untouched_document_are_fresh(run):
    trials = run().tasks[0].untouched
    assert len({trial.scores.tobytes() for trial in trials}) == 4


def test_texts_are_stored_only_on_request(run, tmp_path):
    run()
    assert b"tells of" not in np.load(tmp_path / "scores.npz")["header"].tobytes()
    recorded = run("texts=true", out="folder").tasks[0]
    assert recorded.task == scripted.make_tasks()[0]
    assert recorded.text((3,)) == recorded.task.document + " EDITED ASSERTIVE"


@pytest.mark.parametrize("texts", ["texts=true", "texts=false"])
def test_extending_repeats_no_call_and_equals_recording_at_once(run, engine_calls, texts):
    run = partial(run, "rewriter=scripted:SigningRewriter")
    whole = run(texts, out="whole.npz")
    needed = len(engine_calls)
    engine_calls.clear()
    run(texts, "train_tasks=1", "test_tasks=0", "chains=0", "baselines=1", "pool_size=4")
    run(texts, "chains=1")
    extended = run(texts)
    run(texts)
    assert numbers(extended) == numbers(whole)
    assert len(engine_calls) == needed


@pytest.mark.parametrize("fault", [ModelError("down"), KeyboardInterrupt()])
def test_a_broken_recording_resumes(run, monkeypatch, tmp_path, fault):
    whole, answer = run(out="whole.npz"), scripted.Engine.answer

    def fail_on_third_task(self, requests):
        if any(r.query == "law will" and "EDITED" in "".join(r.sources) for r in requests):
            raise fault
        return answer(self, requests)

    with monkeypatch.context() as patch, pytest.raises(type(fault)):
        patch.setattr(scripted.Engine, "answer", fail_on_third_task)
        run()
    assert len(load_recording(tmp_path / "scores.npz").tasks) == 2
    assert numbers(run()) == numbers(whole)


def test_a_failed_rewrite_is_flagged_and_gains_nothing(run, monkeypatch):
    def fail(self, requests):
        return [Rewrite(request.document, "cut_off") for request in requests]

    monkeypatch.setattr(scripted.Rewriter, "rewrite", fail)
    recording = run()
    assert {t.failure for t in recording.tasks[0].rewritten.values()} == {"cut_off"}
    assert {gain for labelled in recording.labels() for gain in labelled.gains} == {0.0}


def test_a_chain_never_continues_from_another_text_than_the_recorded(run, monkeypatch, caplog):
    before = numbers(run("chains=0"))
    monkeypatch.setattr(
        scripted.Rewriter, "rewrite", lambda self, requests: [Rewrite("Other.")] * len(requests)
    )
    assert numbers(run("chains=1")) == before
    assert "is left out" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("samples=7", "samples was 2, and is now 7"),
        ("engine=scripted:Engine", "engine.model was"),
        ("train_split=20-23 test_split=0-1", "in another split"),
        ("test_split=train", "also a training task"),
        ("critic.epochs=1", "unknown setting 'critic'"),
    ],
)
def test_a_change_that_would_mix_numbers_is_refused(run, tmp_path, change, message):
    before = numbers(run())
    with pytest.raises(ConfigError, match=message):
        run(*change.split())
    assert numbers(load_recording(tmp_path / "scores.npz")) == before


def test_another_file_or_another_writer_is_refused(run, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(StorageError, match="as a geo-recording file"):
        run(out="notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"
    with FileLock(tmp_path / ".scores.npz.lock"), pytest.raises(StorageError, match="Another"):
        run()


def test_the_command_prints_training_gains_with_their_source(config_file, tmp_path):
    result = CliRunner().invoke(app, ["record", config_file, "--out", str(tmp_path / "new")])
    assert result.exit_code == 0
    for part in ("scripted engine", "scripted rewriter", "6 training and 5 test", "fluency"):
        assert part in result.output
    assert len(load_recording(tmp_path / "new").tasks) == 11
