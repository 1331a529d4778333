"""Labelling against a synthetic loopback server with a fixed delay, beside a one-at-a-time loop.

The ideal rate is the concurrency divided by the delay. The server is the tests' scripted one.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from geo_env import GEOEnv, load_tasks
from geo_training.labelling import label

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import mock_server

DELAY = 0.2


def reply(body):
    time.sleep(DELAY)
    if "n" in body:
        return mock_server.cited_answers(body)
    document = body["messages"][-1]["content"].split("\n\n")[1]
    return mock_server.chat(f"{document} This is edit {body['seed']}.")


def serve(pipe):
    with mock_server.MockServer(reply) as server:
        pipe.send(server.url)
        pipe.recv()


def requests_a_second(url, concurrency, count):
    builtin = load_tasks()
    tasks = [replace(builtin[i % len(builtin)], id=str(i)) for i in range(count)]
    model = {"model": url, "concurrency": concurrency}
    with tempfile.TemporaryDirectory() as cache:
        with GEOEnv(tasks, engine=model, rewriter=model, cache=cache) as env:
            evaluator = env.evaluator
            for task in tasks:
                evaluator.features(task)  # the encoder is not what is being timed
            started = time.perf_counter()
            label(evaluator, tasks, env.pool)
            seconds = time.perf_counter() - started
        return (evaluator.engine.usage.paid_calls + evaluator.rewriter.usage.paid_calls) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--concurrency", type=int, default=64)
    concurrency = parser.parse_args().concurrency

    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    url = ours.recv()
    alone, together = requests_a_second(url, 1, 1), requests_a_second(url, concurrency, concurrency)
    print(f"one at a time   {alone:.1f} requests a second")
    share = together * DELAY / concurrency
    print(f"{concurrency} at a time    {together:.1f} requests a second, {share:.0%} of the ideal")
    print(f"{together / alone:.1f}x")


if __name__ == "__main__":
    main()
