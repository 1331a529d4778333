"""Requests, and short ways to put them to a scripted server."""

from dataclasses import replace

from geo_env import seed_strategies
from geo_env.engines import EngineRequest, open_engine
from geo_env.models import (
    CallCache,
    ModelClient,
    ModelSettings,
    Request,
    open_model,
)
from geo_env.rewriting import RewriteRequest

KEY = "sk-very-secret"
ASK = Request(system="Be brief.", prompt="Why?", max_tokens=20, temperature=0.5, seed=7)
SOURCES = ("Yeast makes bread dough rise.", "Salt slows fermentation down.")
QUESTION = EngineRequest("Why does dough rise?", SOURCES, samples=5, seed=1)
EDIT = RewriteRequest(QUESTION.query, SOURCES[0], seed_strategies()[0], seed=1)


def client(server, cache=None, **settings):
    model = open_model(ModelSettings.parse({"model": server.url, **settings}, "settings"))
    return ModelClient(model, cache or CallCache(False))


def ask(server, request=ASK, **settings):
    return client(server, **settings).generate([request])[0]


def engine(server, **settings):
    return open_engine({"model": server.url, **settings}, CallCache(False))


def batch(size):
    return [replace(ASK, seed=seed) for seed in range(size)]


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
