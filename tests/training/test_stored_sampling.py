"""Work stored before the `sampling` setting goes on as it began, and pays for nothing twice."""

import json

import pytest
import yaml
from typer.testing import CliRunner

from geo_env import load_recording
from geo_env.engines import engine_settings
from geo_training.cli import app
from geo_training.config import load_config
from geo_training.resuming.differences import decisive
from mock_server import MockServer, engine_and_rewriter, listing
from runs import summary_of

AS_RELEASED = ("engine.sampling=server", "rewriter.sampling=server")


@pytest.fixture
def server():
    with MockServer(engine_and_rewriter) as running:
        running.models = listing("mock", owned_by="vllm", max_model_len=8192)
        yield running


@pytest.fixture
def geo(server, task_file, tmp_path):
    def run(command, *more, out="out"):
        world = [f"dataset={task_file}", f"engine={server.url}", f"rewriter={server.url}"]
        world += ["train_tasks=1", "test_tasks=2", "samples=2", "cache=false"]
        arguments = [*command.split(), *world, *more, "--out", str(tmp_path / out)]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output

    return run


def forget_the_setting(path):
    values = yaml.safe_load(path.read_text())
    for role in ("engine", "rewriter"):
        del values[role]["sampling"]
    path.write_text(yaml.safe_dump(values))


def assert_unmixed_and_unrepeated(server):
    assert not any("top_p" in body for body in server.requests)
    assert len({json.dumps(body) for body in server.requests}) == len(server.requests)


def test_a_paused_run(geo, server, tmp_path, caplog):
    command = "train agent=random episodes=2"
    geo(command, *AS_RELEASED, "max_paid_calls=2")
    forget_the_setting(tmp_path / "out/config.yaml")
    geo(command, "max_paid_calls=4")
    assert not summary_of(tmp_path / "out")["finished"]
    geo(command)
    assert len(server.requests) > 4
    assert_unmixed_and_unrepeated(server)
    assert "began with its server's own sampling" in caplog.text
    geo(command, "max_paid_calls=1", out="new")
    assert server.requests[-1]["top_p"] == 1


def test_a_benchmark(geo, server, tmp_path):
    command = "benchmark --env GEO-v0 fidelity=null seeds=1"
    geo(command, *AS_RELEASED, "agents=noop,fluency")
    forget_the_setting(tmp_path / "out/benchmark.yaml")
    paid = len(server.requests)
    geo(command, "agents=noop,fluency")
    assert len(server.requests) == paid
    geo(command, "agents=noop,fluency,authoritative")
    assert len(server.requests) > paid
    assert not any("top_p" in body for body in server.requests)


def test_a_benchmarks_older_names_belong_to_the_older_sampling():
    older = {"model": "http://127.0.0.1:8000/v1", "citations": "native"}
    assert decisive(engine_settings(older | {"sampling": "server"})) == older
    assert decisive(engine_settings(older)) != older
    assert decisive(engine_settings("some/model")) == {"model": "some/model"}


def test_a_recording(geo, server, tmp_path):
    command = "record chains=0 baselines=1 pool_size=2"
    geo(command, *AS_RELEASED, out="old.npz")
    assert "sampling" not in load_recording(tmp_path / "old.npz").provenance["engine"]
    geo(command, "train_tasks=2", out="old.npz")
    assert len(load_recording(tmp_path / "old.npz").tasks) == 4
    assert_unmixed_and_unrepeated(server)
    del server.requests[:]
    for tasks in (1, 2):
        geo(command, f"train_tasks={tasks}", out="new.npz")
    assert all(body["top_p"] == 1 for body in server.requests)


def test_a_calibration(server, task_file, tmp_path, caplog):
    def calibrate(*more):
        command = ["calibrate", f"engine={server.url}", f"dataset={task_file}", "cache=false"]
        command += ["train_tasks=10", "edits=1", "samples=2", "tasks_per_batch=2", *more]
        return CliRunner().invoke(app, [*command, "--out", str(tmp_path)], catch_exceptions=False)

    assert calibrate("engine.sampling=server", "max_paid_calls=5").exit_code == 1
    values = yaml.safe_load((file := tmp_path / "calibration.yaml").read_text())
    del values["engine"]["sampling"]
    file.write_text(yaml.safe_dump(values))
    assert (calibrate().exit_code, len(server.requests)) == (0, 20)
    assert_unmixed_and_unrepeated(server)
    assert "began with its server's own sampling" in caplog.text


def test_the_paper_preset_samples_as_its_authors_code():
    engine, rewriter = (paper := load_config("paper")).engine, paper.rewriter
    assert (engine.temperature, engine.max_tokens, rewriter.temperature) == (0.5, 1024, 0)
    assert engine.sampling == rewriter.sampling == "plain"
