"""Labelling against a synthetic loopback server with a fixed delay, beside two simpler ways.

The ideal rate is the concurrency divided by the delay. The server is the tests' scripted one.
It plays engine and rewriter, and the client never has more than `concurrency` requests under way.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from geo_agents.search.labelling import label_batches
from geo_env import GEOEnv, load_tasks
from geo_env.engines import open_engine
from geo_env.language import language
from geo_env.models import Account, CallCache, Ledger
from geo_env.rewriting import open_rewriter
from geo_training.config import RunConfig

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import mock_server

DELAY = 0.2


def reply(body):
    time.sleep(DELAY)
    return mock_server.engine_and_rewriter(body)


def serve(pipe):
    with mock_server.MockServer(reply) as server:
        pipe.send(server.url)
        pipe.recv()


def requests_a_second(url, concurrency, count, overlap=True):
    builtin = load_tasks()
    tasks = [replace(builtin[i % len(builtin)], id=str(i)) for i in range(count)]
    model = {"model": url, "concurrency": concurrency}
    with tempfile.TemporaryDirectory() as folder:
        # As in a run: every reply goes to the cache and to the journal, both on disk.
        cache, ledger = CallCache(folder), Ledger()
        ledger.journal.open(Path(folder) / "journal.jsonl")
        account = Account("both", ledger)
        engine, rewriter = open_engine(model, cache, account), open_rewriter(model, cache, account)
        if not overlap:  # as with a rewriter of one's own
            rewriter = SimpleNamespace(name=rewriter.name, rewrite=rewriter.rewrite)
        with GEOEnv(tasks, engine=engine, rewriter=rewriter, cache=cache) as env:
            started = time.perf_counter()
            label_batches(env.evaluator, [tasks], env.pool)
            seconds = time.perf_counter() - started
        ledger.journal.close()
    return ledger.paid("both").calls / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--tasks", type=int, help="by default, one batch of a run")
    parser.add_argument(
        "--cold", action="store_true", help="time loading the language detector too"
    )
    options = parser.parse_args()
    concurrency = options.concurrency

    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    url = ours.recv()
    config = RunConfig(engine={"model": url, "concurrency": concurrency})
    count = options.tasks or config.batch_of_tasks
    if not options.cold:  # it is loaded once in a process, as the encoder is
        for task in load_tasks():
            language(task.document)
    alone, together = requests_a_second(url, 1, 1), requests_a_second(url, concurrency, count)
    in_turn = requests_a_second(url, concurrency, count, overlap=False)
    print(f"synthetic server, {1000 * DELAY:.0f} ms a request, {count} tasks")
    print(f"one at a time   {alone:.1f} requests a second")
    for way, rate in (("rewrites, then answers", in_turn), ("overlapped", together)):
        share = rate * DELAY / concurrency
        print(f"{concurrency} at a time, {way}: {rate:.1f} a second, {share:.1%} of the ideal")
    print(f"{together / alone:.1f}x")


if __name__ == "__main__":
    main()
