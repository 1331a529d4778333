"""`geo calibrate`, the tricks, and the measures of agreement."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import scripted
from geo_env import Task, load_tasks, predict_shares
from geo_env.engines import CalibratedEngine, open_engine
from geo_env.models import CallCache
from geo_env.models.encoders import DEFAULT_RANKER
from geo_env.progress import Display
from geo_training.calibrate import agreement, calibrate
from geo_training.calibrate.answers import Example, example, read_answers
from geo_training.calibrate.fitting import fit_afresh
from geo_training.calibrate.probe import RememberedStates
from geo_training.calibrate.tricks import TRICKS, search
from geo_training.cli import app
from geo_training.config import CalibrateConfig, RecordConfig
from geo_training.recording import record
from mock_server import MockServer, chat
from runs import geo_train, summary_of

TASKS = scripted.make_tasks()


@pytest.fixture
def geo_calibrate(call_cache, tmp_path):
    def run(*arguments):
        command = ["calibrate", *map(str, arguments), "--out", str(tmp_path / "out")]
        command += [] if "cache=false" in arguments else [f"cache={call_cache}"]
        return CliRunner().invoke(app, command, catch_exceptions=False)

    return run


def written(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def rows_citing(answer):
    return [{"query": t.query, "sources": t.sources, "answers": [answer] * 2} for t in TASKS]


def test_a_fit_learns_an_engines_taste_and_serves_as_an_engine(
    geo_calibrate, task_file, call_cache, tmp_path
):
    last = "The last source is right about it all [5]. So is this [4]."
    result = geo_calibrate(written(tmp_path / "answers.jsonl", rows_citing(last)))
    assert "The fit is better than the shipped engine" in result.output
    assert "The answers' own repeat" in result.output
    assert (tmp_path / "out" / "agreement.png").read_bytes()[1:4] == b"PNG"
    shares = predict_shares("law lease", TASKS[0].sources, tmp_path / "out", cache=call_cache)
    assert shares[4] > 0.4 > 0.1 > shares[0]
    world = [
        f"dataset={task_file}",
        f"cache={call_cache}",
        "rewriter=scripted:Rewriter",
        "episodes=1",
    ]
    geo_train(
        "agent=fluency",
        f"engine={tmp_path / 'out'}",
        *world,
        "comparator_tasks=1",
        out=tmp_path / "run",
    )
    assert summary_of(tmp_path / "run")["engine"].endswith("(fitted to answers.jsonl)")


def test_a_fit_to_noise_is_said_to_be_no_better(call_cache, tmp_path):
    rng, rows = np.random.default_rng(0), rows_citing("")
    for row in rows:
        row["answers"] = [f"It is so [{rng.integers(1, 6)}]."]
    config = CalibrateConfig(cache=str(call_cache))
    result = calibrate(written(tmp_path / "answers.jsonl", rows), tmp_path / "out", config)
    assert result.verdict.startswith("The fit is no better than the shipped engine")
    assert result.verdict in (tmp_path / "out" / "agreement.md").read_text()


def test_it_asks_an_engine_within_the_limit_and_goes_on(geo_calibrate, task_file, tmp_path):
    asked = []
    with MockServer(lambda body: asked.append(body) or chat("It is so [1].")) as server:
        command = [f"engine={server.url}", f"dataset={task_file}", "train_tasks=10", "edits=1"]
        command += ["samples=1", "tasks_per_batch=2", "cache=false"]
        result = geo_calibrate(*command, "max_paid_calls=4")
        assert (result.exit_code, "Raise max_paid_calls" in result.output, len(asked)) == (
            1,
            True,
            4,
        )
        result = geo_calibrate(*command)
    assert (result.exit_code, len(asked)) == (0, 20)
    assert "Gain by edit" in result.output
    edits = [each.edit for each in read_answers(tmp_path / "out" / "answers.jsonl", "overall")]
    assert edits == ["untouched"] * 10 + ["add"] * 10


def test_it_reads_a_recording_that_has_texts(
    geo_calibrate, recording, task_file, call_cache, tmp_path
):
    assert "texts=true" in geo_calibrate(recording).output
    world = {"engine": "scripted:Engine", "rewriter": "scripted:Rewriter", "cache": str(call_cache)}
    config = RecordConfig(
        dataset=task_file, texts=True, chains=0, pool_size=4, train_tasks=10, test_tasks=0, **world
    )
    record(config, tmp_path / "texts.npz")
    result = geo_calibrate(tmp_path / "texts.npz")
    assert (result.exit_code, "authoritative" in result.output, "nan" in result.output) == (
        0,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (rows_citing("It is so [1].")[:9], "There are 9 queries"),
        (rows_citing("It cites nothing."), "There are 0 queries"),
        ([{"query": "q", "sources": ["a", "b"]}], "row 1"),
        ([{"query": "q", "sources": "a", "answer": "b"}], "expected a list of texts"),
        ([{"query": "q", "sources": ["a"], "answer": "b"}], "2 to 20 sources"),
    ],
)
def test_a_file_that_cannot_serve_is_refused(geo_calibrate, rows, message, tmp_path):
    result = geo_calibrate(written(tmp_path / "answers.jsonl", rows))
    assert (result.exit_code, message in result.output) == (1, True)
    assert not (tmp_path / "out").exists()


def test_an_edit_is_known_by_its_one_changed_source_in_any_order(tmp_path):
    rows = [
        {"query": "q", "sources": ["a", "B"], "answer": "So it is [2].", "edit": "shout"},
        {"query": "q", "sources": ["a", "b"], "answer": "So it is [1].", "edit": "Untouched "},
        {"query": "q", "text_list": ["a", "b"], "answers": ["So it is [2].", "No source."]},
        {"query": "q", "sources": ["c", "d"], "answer": "So it is [1].", "edit": ""},
    ]
    examples = read_answers(written(tmp_path / "answers.jsonl", rows), "overall")
    (untouched, other), (edited,) = (
        [e for e in examples if e.edit == k] for k in ("untouched", "shout")
    )
    assert untouched.shares.tolist() == [[1, 0], [0, 1]]
    assert (edited.task.target, edited.task.id) == (1, untouched.task.id) != (1, other.task.id)


def test_agreement_by_hand():
    def answered(name, edit, *shares):
        return Example(Task(name, name, ("a", "b", "c"), 0), edit, np.array(shares))

    examples = [
        answered("p", "untouched", [0.5, 0.3, 0.2], [0.5, 0.2, 0.3]),
        answered("p", "add", [0.7, 0.2, 0.1]),
        answered("q", "untouched", [0.1, 0.3, 0.6]),
        answered("q", "add", [0.5, 0.3, 0.2]),
    ]
    predicted = [[0.6, 0.2, 0.2], [0.7, 0.2, 0.1], [0.3, 0.2, 0.5], [0.6, 0.2, 0.2]]
    found, answers = agreement.agreement(examples, predicted), agreement.observed(examples)
    assert (found.spearman.mean, found.pearson.mean) == pytest.approx((0.75, 1))
    assert (found.gains["add"].mean, answers.gains["add"].mean) == pytest.approx((0.2, 0.3))
    assert answers.spearman.mean == pytest.approx(0.5)
    # One of two equally long sources has the term: 1 / (1 + 1.2) of its rarity, against nothing.
    assert agreement.bm25(Task("t", "rye", ("rye loaf", "oat loaf"), 0)) == pytest.approx(
        [1, 0], abs=1e-6
    )


def test_the_search_finds_what_an_engine_overpays():
    class Gullible:
        def shares(self, query, sources):
            return [source.count("?") for source in sources]

    task, rng = load_tasks()[0], np.random.default_rng(0)
    assert all(TRICKS[kind](task, task.document, rng).strip() for kind in TRICKS)
    assert search(task, Gullible(), rng).count("?") >= task.document.count("?") + 2


@pytest.mark.slow
def test_a_fresh_fit_learns_which_words_an_answer_uses():
    def answered(task):
        cited = max(range(len(task.sources)), key=lambda n: sum(map(str.isdigit, task.sources[n])))
        text = task.sources[cited].replace(".", "").replace("?", "").replace("\n", " ")
        return example(task, "untouched", [f"{text} [{cited + 1}]."])

    examples, states = (
        [answered(task) for task in load_tasks()[:18]],
        RememberedStates(DEFAULT_RANKER),
    )
    engine = CalibratedEngine(
        fit_afresh(examples, states, "digits", Display(), 2), CallCache(False), states
    )
    shipped = open_engine("calibrated", CallCache(False))
    ours, theirs = (
        np.mean([e.shares[0] @ each.shares(e.task.query, e.task.sources) for e in examples])
        for each in (engine, shipped)
    )
    assert ours > theirs + 0.1
