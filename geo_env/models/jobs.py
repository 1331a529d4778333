"""Calls to servers, of which some can be made only once others are answered."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple, cast

from geo_env.errors import ModelError
from geo_env.models.client import Call, ModelClient, Obtained
from geo_env.models.server_pool import RequestPool, Served


class Job(NamedTuple):
    """`then` is given what the call has read, and returns the jobs that follow from it."""

    call: Call[Any]
    then: Callable[[Any], Iterable["Job"]]


def do_jobs(clients: Sequence[ModelClient], jobs: Iterable[Job]) -> None:
    """Do these jobs and all that follow, with no pause between one kind and the next.

    Only the requests run in other threads. Replies are stored, and errors raised, as by
    `ModelClient.read`: what was under way when something failed is stored first.
    """
    pool = RequestPool[tuple[ModelClient, str]]([cast(Served, c.model) for c in clients])
    sources: deque[Iterator[Job]] = deque([iter(jobs)])
    waiting: dict[tuple[ModelClient, str], list[Job]] = {}
    refusals: list[ModelError] = []

    def begin(job: Job) -> None:
        client, request, _ = job.call
        key = client.key(request)
        waiting.setdefault((client, key), []).append(job)
        if len(waiting[client, key]) > 1:
            return
        if obtained := client.recall(key):
            finish(client, obtained)
        else:
            pool.add((client, key), cast(Served, client.model), request, client.account)

    def finish(client: ModelClient, obtained: Obtained) -> None:
        alike = waiting.pop((client, obtained.key))
        try:
            results = client.accept(obtained, [job.call.read for job in alike])
        except ModelError as error:
            refusals.append(error)
        else:
            sources.extend(iter(job.then(r)) for job, r in zip(alike, results, strict=True))

    def feed() -> None:
        try:
            if job := next(sources[0], None):
                begin(job)
            else:
                sources.popleft()
        except Exception as error:  # noqa: BLE001 (it is raised below)
            pool.fail(error)

    with closing(pool):
        while (can_feed := bool(sources) and not pool.failure) or pool.is_busy:
            # Reading replies must not leave a server without requests.
            if can_feed and (pool.is_running_dry or not pool.has_result):
                feed()
            else:
                for (client, key), completion in pool.take():
                    finish(client, client.paid_for(key, completion))
    if pool.failure or refusals:
        raise pool.failure or refusals[0]
