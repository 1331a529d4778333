"""Answers are asked for while rewrites are under way, and nothing else shows it."""

import json
import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

import pytest

import scripted
from geo_agents.search.labelling import label
from geo_env import ConfigError, Evaluator, ModelError, SpendingLimitError, seed_strategies
from geo_env.engines import open_engine
from geo_env.models import Account, CallCache, Ledger
from geo_env.rewriting import open_rewriter
from mock_server import MockServer, chat, engine_and_rewriter, error

TASKS, SEEDS = scripted.make_tasks()[:3], seed_strategies()
CALLS = len(TASKS) * (1 + 2 * len(SEEDS))
PATIENCE = 30  # seconds, which only a failing test waits for


class InTurn:
    """A rewriter of a user's own, with which all rewrites come before all answers."""

    def __init__(self, rewriter):
        self.name, self.rewrite = rewriter.name, rewriter.rewrite


def evaluator_on(server, rewriters=None, limits=(4, 4), ledger=None, **settings):
    cache, account = CallCache(False), Account("", ledger or Ledger())
    engine, rewriter = (
        {"model": each.url, "concurrency": limit, "retries": 0, **settings}
        for each, limit in zip((server, rewriters or server), limits, strict=True)
    )
    opened = open_engine(engine, cache, account), open_rewriter(rewriter, cache, account)
    evaluator = Evaluator(*opened, samples=2)
    evaluator.restart(0)
    return evaluator


def is_rewrite(body):
    return "You are an editor" in body["messages"][0]["content"]


@contextmanager
def journaled(path, **limits):
    ledger = Ledger(**limits)
    ledger.journal.open(path)
    ledger.restore()
    try:
        yield ledger
    finally:
        ledger.journal.close()


def test_an_answer_is_asked_for_before_the_last_rewrite_is_done():
    answering, events = threading.Event(), []

    def reply(body):
        text = json.dumps(body)
        if not is_rewrite(body) and "This is edit" in text:
            events.append("answer")
            answering.set()
        elif TASKS[-1].query in text and SEEDS[-1].prompt in body["messages"][-1]["content"]:
            answering.wait(PATIENCE)
            events.append("last rewrite")
        return engine_and_rewriter(body)

    with MockServer(reply) as server:
        label(evaluator_on(server), TASKS, SEEDS)
    assert events[0] == "answer"
    assert events.count("last rewrite") == 1


def test_a_rewrite_is_asked_for_before_the_last_baseline_is_done():
    rewriting, events = threading.Event(), []

    def reply(body):
        text = json.dumps(body)
        if is_rewrite(body):
            events.append("rewrite")
            rewriting.set()
        elif TASKS[-1].query in text and "This is edit" not in text:
            rewriting.wait(PATIENCE)
            events.append("last baseline")
        return engine_and_rewriter(body)

    with MockServer(reply) as server:
        label(evaluator_on(server), TASKS, SEEDS)
    assert events[0] == "rewrite"
    assert events.count("last baseline") == 1


@pytest.mark.parametrize("temperature", [0.5, 0])
def test_the_results_are_those_of_rewriting_first_in_any_order_of_replies(temperature):
    """The first rewrite comes last. Some fail, some change nothing, and several are the same."""
    others_done, rewrites = threading.Event(), []

    def reply(body):
        prompt = body["messages"][-1]["content"]
        if not is_rewrite(body):
            return engine_and_rewriter(body | {"n": body.get("n", 1)})
        number = next(n for n, seed in enumerate(SEEDS) if prompt.endswith(seed.prompt))
        rewrites.append(number)
        if len(rewrites) == len(TASKS) * len(SEEDS):
            others_done.set()
        if number == 0 and TASKS[0].query in prompt:
            others_done.wait(PATIENCE)
        document = prompt.split("\n\n")[1]
        return chat([f"{document} So.", f"{document} Thus.", document, ""][number % 4])

    def everything(evaluator):
        states = [*evaluator.start(TASKS[:2], False), evaluator.untouched(TASKS[2])]
        pairs = [(state, seed) for seed in SEEDS for state in states]
        found = [evaluator.evaluate(pairs) for _ in range(2)]
        found += [evaluator.try_all(tasks, SEEDS) for tasks in (TASKS, TASKS, TASKS[:1] * 2)]
        return found, evaluator.tally, evaluator.engine.usage

    with MockServer(reply) as server:
        overlapped = everything(evaluator_on(server, temperature=temperature))
        sent = Counter(map(json.dumps, server.requests))
        server.requests.clear()
        plain = evaluator_on(server, temperature=temperature)
        plain.rewriter = InTurn(plain.rewriter)
        assert overlapped == everything(plain)
        assert sent == Counter(map(json.dumps, server.requests))
    assert len({outcome.gain for outcome in overlapped[0][0]}) > 1


@pytest.mark.parametrize("limits", [(3, 3), (2, 5), (5, 2)])
def test_one_server_never_has_more_requests_than_the_limits_allow(limits):
    lock, now, most = threading.Lock(), Counter(), Counter()

    def reply(body):
        with lock:
            now[is_rewrite(body)] += 1
            most.update(now - most)
        threading.Event().wait(0.01)  # lets requests pile up
        with lock:
            now[is_rewrite(body)] -= 1
        return engine_and_rewriter(body)

    with MockServer(reply) as server:
        label(evaluator_on(server, limits=limits), TASKS, SEEDS)
    assert server.most_at_once <= max(limits)
    assert most[False] <= limits[0]
    assert most[True] <= limits[1]


def test_two_servers_each_have_their_own_limit():
    together = threading.Barrier(2, timeout=PATIENCE)

    def reply(body):
        prompt = body["messages"][-1]["content"]
        if prompt.endswith(SEEDS[1].prompt) or ("This is edit" in prompt and not met):
            together.wait()
            met.append(True)
        return engine_and_rewriter(body)

    met = []
    with MockServer(reply) as engines, MockServer(reply) as rewriters:
        label(evaluator_on(engines, rewriters, (1, 1)), TASKS[:1], SEEDS[:2])
    assert (len(met), engines.most_at_once, rewriters.most_at_once) == (2, 1, 1)


def test_the_limit_on_calls_holds_and_resuming_repeats_none(tmp_path):
    with MockServer(engine_and_rewriter) as server:
        unbroken = label(evaluator_on(server), TASKS, SEEDS)
        server.requests.clear()
        for limit in (10, 31, CALLS - 1):
            with journaled(tmp_path / "journal", max_calls=limit) as ledger:
                evaluator = evaluator_on(server, ledger=ledger)
                with pytest.raises(SpendingLimitError):
                    label(evaluator, TASKS, SEEDS)
            assert len(server.requests) == limit
            assert (evaluator.tally.engine_calls, evaluator.tally.rewrites) == (0, 0)
        with journaled(tmp_path / "journal", max_calls=CALLS) as ledger:
            assert label(evaluator_on(server, ledger=ledger), TASKS, SEEDS) == unbroken
    assert len(server.requests) == len(set(map(json.dumps, server.requests))) == CALLS


def test_what_was_under_way_at_a_failure_is_kept():
    with MockServer(engine_and_rewriter) as server:
        evaluator = evaluator_on(server)
        server.script.extend([*[engine_and_rewriter] * 28, error(500)])
        with pytest.raises(ModelError, match="500"):
            label(evaluator, TASKS, SEEDS)
        evaluator.restart(0)
        label(evaluator, TASKS, SEEDS)
    assert len(server.requests) == CALLS + 1


def test_replies_are_kept_when_a_later_request_cannot_be_prepared():
    with MockServer(engine_and_rewriter) as server:
        evaluator = evaluator_on(server)
        good = [(state, SEEDS[0]) for state in evaluator.start(TASKS, False)]
        with pytest.raises(ConfigError, match="no text"):
            evaluator.evaluate([*good, (replace(good[0][0], text=None), SEEDS[1])])
        evaluator.evaluate(good)
    assert len(server.requests) == 3 * len(TASKS)


@pytest.mark.parametrize("overlapped", [True, False])
def test_a_place_is_not_used_again_until_its_reply_is_stored(overlapped):
    """So a kill loses at most `concurrency` calls, however slowly replies are read."""
    stored, unstored, asking = [], [], threading.Event()

    def reply(body):
        unstored.append(len(unstored) + 1 - len(stored))
        if len(unstored) > 2:
            asking.set()
        return engine_and_rewriter(body)

    def store_slowly(key, value):
        if "replies" in value:
            asking.wait(0 if stored else 0.3)  # time for a third request to arrive too early
            stored.append(key)

    with MockServer(reply) as server:
        ledger = Ledger()
        ledger.journal.put = store_slowly
        evaluator = evaluator_on(server, limits=(2, 2), ledger=ledger)
        if not overlapped:
            evaluator = Evaluator(evaluator.engine, InTurn(evaluator.rewriter), samples=2)
        label(evaluator, TASKS, SEEDS)
    assert len(unstored) == CALLS
    assert max(unstored) <= 2
