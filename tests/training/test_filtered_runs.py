"""The commands, against a loopback server whose content filter refuses some prompts."""

import json
from collections import Counter

import pytest
from typer.testing import CliRunner

from geo_env import load_recording, load_tasks
from geo_training.calibrate.answers import read_answers
from geo_training.cli import app
from geo_training.results.summary import load_results
from mock_server import DROP, MockServer, Response, engine_and_rewriter, listing
from runs import summary_of

REFUSAL = Response({"error": {"code": "content_filter", "message": "It was filtered."}}, 400)


class Provider:
    """It refuses a prompt that holds all the words of any rule, and dies after `lasts` replies."""

    def __init__(self, *rules):
        self.rules, self.asked, self.refused, self.lasts = rules, Counter(), 0, None

    def __call__(self, body):
        if self.lasts is not None and self.asked.total() >= self.lasts:
            return DROP
        self.asked[text := json.dumps(body)] += 1
        if any(all(word in text for word in rule) for rule in self.rules):
            self.refused += 1
            return REFUSAL
        return engine_and_rewriter(body)


@pytest.fixture(scope="module")
def splits(task_file):
    return load_tasks(task_file, "train"), load_tasks(task_file, "test")


@pytest.fixture
def server(tmp_path):
    with MockServer() as running:
        # The cache is shared, and a later test may get the same port.
        running.models = listing(tmp_path.name, max_model_len=8192)
        yield running


@pytest.fixture
def geo(server, task_file, call_cache, tmp_path):
    def run(command, *arguments, out="out", code=0):
        model = json.dumps({"model": server.url, "concurrency": 2, "retries": 0})
        world = [f"dataset={task_file}", f"engine={model}", "samples=2", f"cache={call_cache}"]
        world += [f"rewriter={model}"] * (command != "calibrate")
        world += ["--out", str(tmp_path / out)] * (command != "check")
        result = CliRunner().invoke(app, [command, *world, *arguments], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return " ".join(result.output.split())

    return run


def rewritten(task):
    """The rule for an engine's prompt with this task's text after any rewrite."""
    return task.query, "Sources:", "This is edit"


RACING = ["agent=racing", "racing.rounds=6", "racing.entrants=2", "racing.labelled_tasks=4"]
BANDIT = ["agent=linucb", "env=live", "episodes=8", "num_envs=2", "comparator_tasks=3"]


@pytest.mark.parametrize(
    "agent", [pytest.param(RACING, marks=pytest.mark.slow), BANDIT], ids=["racing", "linucb"]
)
def test_a_run_goes_on_and_resumes_without_asking_again(geo, server, splits, tmp_path, agent):
    train, test = splits
    rules = [train[0].query], rewritten(train[1]), [test[0].query], rewritten(test[2])
    command = ["train", *agent, "train_tasks=4", "test_tasks=4", "cache=false", "regret_every=2"]
    server.default = unbroken = Provider(*rules)
    output = geo(*command, out="unbroken")
    left_out = [test[0].id, test[2].id]
    assert f"a content filter refused them: {', '.join(left_out)}." in output
    summary = summary_of(tmp_path / "unbroken")
    held_out = summary.get("held_out", summary)
    assert held_out["filtered_task_ids"] == left_out
    assert held_out["task_ids"] == [test[1].id, test[3].id]
    assert [len(gains) for gains in held_out["gains_by_task"].values()] == [2] * 3
    assert load_results(tmp_path / "unbroken").notes["example"]["query"] == test[1].query
    if agent is RACING:
        assert {gain["tasks"] for gain in summary["seed_gains"].values()} == {2}
        assert summary["work"]["training"]["filtered_tasks"] == [train[0].id, train[1].id]

    server.default = broken = Provider(*rules)
    for broken.lasts in (unbroken.asked.total() // 3, unbroken.asked.total() - 3):
        assert "Check the server" in geo(*command, code=1)
        assert broken.refused
    broken.lasts = None
    geo(*command)
    assert broken.asked == unbroken.asked
    assert set(broken.asked.values()) == {1}
    resumed = summary_of(tmp_path / "out")
    assert resumed | {"seconds": None} == summary | {"seconds": None}


def test_a_recording_lists_filtered_tasks_and_serves_a_run(geo, server, splits, tmp_path):
    train, test = splits
    server.default = provider = Provider([train[0].query], rewritten(train[2]))
    sizes = ["train_tasks=4", "test_tasks=1"]
    assert f"content filter: {train[0].id}, {train[2].id}." in geo("record", *sizes, "chains=1")
    recording, asked = load_recording(tmp_path / "out"), provider.asked.total()
    assert [each.task.id for each in recording.tasks] == [train[1].id, train[3].id, test[0].id]
    geo("record", *sizes, "chains=1", "cache=false")
    assert provider.asked.total() == asked

    geo("train", *RACING, *sizes, f"recording={tmp_path / 'out'}", out="run")
    assert {gain["tasks"] for gain in summary_of(tmp_path / "run")["seed_gains"].values()} == {2}


def test_calibrating_leaves_out_all_of_a_filtered_task(geo, server, splits, tmp_path):
    train, _ = splits
    server.default = provider = Provider([train[0].query])
    # Without it, there are too few tasks to fit to.
    for _ in range(2):
        output = geo("calibrate", "train_tasks=10", "edits=1", "cache=false", code=1)
        assert f"a content filter refused them: {train[0].id}." in output
        assert "There are 9 queries" in output
    assert set(provider.asked.values()) == {1}
    examples = read_answers(tmp_path / "out" / "answers.jsonl", "overall")
    assert {each.task.query for each in examples} == {task.query for task in train[1:10]}


def test_a_check_tells_of_the_filter(geo, server, splits):
    server.default = Provider([splits[0][0].query])
    output = geo("check")
    assert "refused 1 of 3 tasks" in output
    assert "1 filtered" in output


@pytest.mark.parametrize(
    "command",
    [["train", *RACING], ["train", *BANDIT], ["record"], ["calibrate"], ["check"]],
    ids=["racing", "linucb", "record", "calibrate", "check"],
)
def test_a_command_stops_if_everything_is_filtered(geo, server, command):
    server.default = Provider([""])
    assert "content filter refused all" in geo(*command, code=1)


def test_a_run_stops_if_every_held_out_task_is_filtered(geo, server, splits):
    server.default = Provider(*map(rewritten, splits[1]))
    assert "refused all held-out tasks" in geo("train", *BANDIT, "test_tasks=2", code=1)
