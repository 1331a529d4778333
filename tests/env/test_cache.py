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
