import subprocess
import sys
from dataclasses import replace

import pytest

import scripted
from geo_env import ModelError, StorageError
from geo_env.models import CallCache, ModelClient, Request, Usage

REQUEST = Request(system="s", prompt="p", max_tokens=5, temperature=0.5, seed=1)


@pytest.fixture
def model():
    return scripted.Model(lambda request: f"{request.prompt} é")


def test_no_call_is_paid_for_twice(model, tmp_path):
    first = ModelClient(model, CallCache(tmp_path))
    replies = first.generate([REQUEST, REQUEST])
    assert ModelClient(model, CallCache(tmp_path)).generate([REQUEST]) == replies[:1]
    assert len(model.requests) == 1
    assert first.usage == Usage(paid_calls=1, cached_calls=1, paid_tokens=15, cached_tokens=15)


def test_everything_that_affects_a_reply_is_in_the_key(model, tmp_path):
    changes = {"system": "t", "prefix": "x", "prompt": "q", "n": 2, "max_tokens": 6, "seed": 2}
    variants = [replace(REQUEST, **{name: value}) for name, value in changes.items()]
    client = ModelClient(model, CallCache(tmp_path))
    client.generate([REQUEST, *variants, replace(REQUEST, temperature=0.7)])
    model.identity = "other weights"
    client.generate([REQUEST])
    assert len(model.requests) == 9


def test_an_interrupted_batch_keeps_what_it_finished(tmp_path):
    def reply(request):
        if request.seed == 2:
            raise ModelError("down")
        return "fine"

    client = ModelClient(scripted.Model(reply), CallCache(tmp_path))
    with pytest.raises(ModelError):
        client.generate([REQUEST, replace(REQUEST, seed=2)])
    client.generate([REQUEST])
    assert (client.usage.paid_calls, client.usage.cached_calls) == (1, 1)


def test_without_a_cache_nothing_is_written(model, tmp_path, monkeypatch):
    monkeypatch.setenv("GEO_CACHE", str(tmp_path))
    ModelClient(model, CallCache(False)).generate([REQUEST])
    assert not list(tmp_path.iterdir())


def test_a_damaged_cache_is_explained(tmp_path):
    (tmp_path / "calls-v1.sqlite3").write_text("not a database, " * 100)
    with pytest.raises(StorageError, match="another folder"):
        CallCache(tmp_path)


def test_a_completion_that_its_reader_refuses_is_asked_for_again(model, tmp_path):
    def reader(position, completion):
        if position == 0:
            raise ModelError("unusable")

    client, requests = ModelClient(model, CallCache(tmp_path)), [REQUEST, replace(REQUEST, seed=2)]
    with pytest.raises(ModelError, match="unusable"):
        client.read(requests, reader)
    client.generate(requests)
    assert [request.seed for request in model.requests] == [1, 2, 1]


def test_two_processes_fill_a_new_cache_at_once(tmp_path):
    code = """if True:
        import sys
        from geo_env.models import CallCache
        print(flush=True), input()
        cache = CallCache(sys.argv[1])
        for n in range(500):
            cache.put(f"{sys.argv[2]}{n}", n), cache.put(f"both{n}", n)
            assert cache.get(f"both{n}") == n
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [subprocess.Popen([sys.executable, "-c", code, tmp_path, n], **pipes) for n in "ab"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        print(file=writer.stdin, flush=True)
    assert [writer.wait(120) for writer in writers] == [0, 0]
    cache = CallCache(tmp_path)
    assert all(cache.get(f"{name}{n}") == n for name in ("a", "b", "both") for n in range(500))
