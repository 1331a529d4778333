"""A damaged file is named with its remedy, and `geo cache` shows and prunes the cache."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

import geo_agents
from geo_env import StorageError, load_recording
from geo_env.models import CallCache
from geo_training.benchmark import load_results
from geo_training.cli import app

STORED = Path(__file__).parents[1] / "release" / "e20f817"
COMMANDS = json.loads((STORED / "commands.json").read_text())
DAMAGES = (
    lambda content: b"",
    lambda content: content[: len(content) // 2] + b"\0",
    lambda content: content[:20] + bytes(len(content) - 20),
)


def geo(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("recording.npz", load_recording),
        ("replay-benchmark", load_results),
        *((run, geo_agents.load) for run in ("racing", "linucb", "planner", "ppo")),
    ],
)
def test_every_file_that_is_read_is_named_with_a_remedy(name, read, stored):
    files = [Path(name)] if "." in name else [*Path(name).glob("critic/*"), *Path(name).glob("*.*")]
    files = [f for f in files if f.suffix in (".json", ".npz", ".zip") and f.stem != "summary"]
    assert files
    for file in files:
        whole = file.read_bytes()
        for damage in DAMAGES:
            file.write_bytes(damage(whole))
            try:
                read(name)
            except StorageError as error:
                assert re.search(f"{file}.*Restore it from a copy", str(error), re.S)
            else:
                assert file.name == "archive.json"  # the planner does without it
        file.write_bytes(whole)


@pytest.mark.parametrize(
    ("out", "pattern"),
    [
        ("recording.npz", "recording.npz"),
        ("linucb", "linucb/summary.json"),
        ("replay-benchmark", "replay-benchmark/agents/random-*/seed-0/scores-*.json"),
    ],
)
def test_deleting_the_file_helps_where_the_error_says_so(out, pattern, stored):
    (file,), command = Path().glob(pattern), [*COMMANDS[out].split(), "--out", out]
    whole = file.read_bytes()
    for damage in DAMAGES:
        file.write_bytes(damage(whole))
        assert re.search(f"{file}.*damaged.*delete it and repeat", geo(*command).output)
    file.unlink()
    assert (geo(*command).exit_code, file.exists()) == (0, True)


@pytest.mark.parametrize("field", ["version", "gains"])
def test_a_summary_without_a_field_is_damaged_and_not_newer(field, stored):
    file = Path("linucb/summary.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {field: None}))
    output = geo(*COMMANDS["linucb"].split(), "--out", "linucb").output
    assert re.search(f"summary.json is damaged .*{field}.*delete it", output)


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_config_is_not_taken_for_other_settings(damage, stored):
    file = Path("linucb/config.yaml")
    file.write_bytes(damage(file.read_bytes()))
    output = geo(*COMMANDS["linucb"].split(), "--out", "linucb").output
    assert re.search("config.yaml.*damaged.*Restore it from a copy", output, re.S)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GEO_CACHE", str(tmp_path))
    with closing(CallCache()) as cache:
        cache.put_all({f"{n:03}": "x" * 995 for n in range(300)})
        yield cache


@pytest.mark.parametrize("value", ["'{\"cut'", "NULL", "CAST(x'ff80' AS TEXT)"])
def test_a_damaged_call_is_pruned_alone(value, cache, tmp_path):
    cache.put("not a number", float("nan"))
    with closing(sqlite3.connect(tmp_path / "calls-v1.sqlite3")) as database, database:
        database.execute(f"UPDATE calls SET value = {value} WHERE key = '007'")
    with pytest.raises(StorageError, match=r"calls-v1\.sqlite3 is damaged") as error:
        cache.get("007")
    remedy = re.search("`geo (.*)`", str(error.value))[1]
    assert "Removed 1 calls.\nCalls: 300," in geo(*remedy.split()).output
    assert cache.get("007") is None


def test_a_damaged_database_is_not_blamed_on_the_disk(tmp_path):
    (tmp_path / "calls-v1.sqlite3").write_text("not a database, " * 100)
    assert "It is damaged. Delete it" in geo("cache", tmp_path).output


def test_pruning_keeps_the_newest_calls_and_frees_the_space(cache, tmp_path):
    def size():
        return sum(file.stat().st_size for file in tmp_path.glob("calls*"))

    assert f"Calls: 300, {size() / 1000:.1f} kB" in geo("cache").output
    assert "Removed 280 calls" in geo("cache", "--keep", "20kB").output
    assert [n for n in range(300) if cache.get(f"{n:03}")] == list(range(280, 300))
    assert size() < 100_000
    assert "Calls: 0," in geo("cache", "--keep", "0").output


def test_converted_models_go_only_on_request(cache, tmp_path):
    for folder in ("ctranslate2-int8/abc", "models/encoder-abc", "models/mine"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "model.bin").write_bytes(bytes(1000))
    assert "Converted models: 2, 2.0 kB" in geo("cache", "--prune").output
    assert "Converted models: 0" in geo("cache", "--drop-models").output
    assert [file.parent.name for file in tmp_path.rglob("model.bin")] == ["mine"]
    assert cache.count() == 300


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("--keep=much", "such as 500MB"), ("--keep=-1", "such as 500MB"), ("no", "There is no")],
)
def test_a_mistake_removes_nothing(arguments, message, cache):
    assert message in geo("cache", arguments).output
    assert cache.count() == 300
