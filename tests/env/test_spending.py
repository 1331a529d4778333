"""The ledger's limits, and the journal that carries them from one attempt to the next."""

from dataclasses import replace

import pytest

from geo_env import SpendingLimitError, StorageError
from geo_env.models import (
    Account,
    CallCache,
    Ledger,
    ModelClient,
    ModelSettings,
    Request,
    open_model,
)
from geo_env.models.journal import Journal
from mock_server import MockServer, chat

ASK = Request(system="", prompt="Why?", n=3, max_tokens=100, temperature=0.5, seed=0)
BATCH = [replace(ASK, seed=seed) for seed in range(40)]


def spend_all(ledger):
    """Requests to a server that ignores n, and bills 110 tokens for each."""
    with MockServer(chat("So.", prompt_tokens=10, completion_tokens=100)) as server:
        model = open_model(ModelSettings(model=server.url))
        with pytest.raises(SpendingLimitError):
            ModelClient(model, CallCache(False), Account("engine", ledger)).generate(BATCH)
    return len(server.requests)


def test_every_request_counts_against_the_limit_on_calls():
    assert spend_all(Ledger(max_calls=50)) == 50


def test_concurrent_requests_stop_one_worst_case_short_of_the_limit_on_tokens():
    ledger = Ledger(max_tokens=5000)
    requests = spend_all(ledger)
    assert ledger.paid("engine") == (requests, 110 * requests)
    assert 5000 - (5 + 256 + 3 * 100) < 110 * requests <= 5000


def test_as_many_calls_are_affordable_as_fit_together():
    ledger = Ledger(max_calls=4, max_tokens=100)
    ledger.spend("engine", 30)
    assert [ledger.affordable(costs) for costs in ([40, 30, 1], [1] * 9, [])] == [2, 3, 0]
    with pytest.raises(SpendingLimitError, match=r"30 of 100 tokens.*could take 71"):
        ledger.affordable([71])


def reopened(path):
    journal = Journal()
    journal.open(path)
    return journal


def test_a_journal_cut_at_any_byte_keeps_its_whole_lines(tmp_path):
    path = tmp_path / "journal.jsonl"
    journal = reopened(path)
    journal.put("a", "é\n")
    first = path.stat().st_size
    journal.put("a", "a much longer value than the one to come")
    journal.close()
    content = path.read_bytes()
    for size in range(first, len(content)):
        path.write_bytes(content[:size])
        journal = reopened(path)
        journal.put("b", 2)
        journal.close()
        journal = reopened(path)
        assert (journal.get("a"), journal.get("b"), journal.get("c")) == ("é\n", 2, None)
        journal.close()


def test_a_damaged_journal_is_explained(tmp_path):
    (tmp_path / "journal.jsonl").write_text("\0\0\0\n")
    with pytest.raises(StorageError, match="damaged"):
        reopened(tmp_path / "journal.jsonl")
