"""Generation with CTranslate2 in int8, the default on a CPU."""

import json
import logging
import math
import os
import queue
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from geo_env.errors import ModelError
from geo_env.hashing import derive_seed
from geo_env.models.checkpoint import loading
from geo_env.models.ctranslate2_conversion import convert, converted_folder, longest_context
from geo_env.models.interface import Completion, Request
from geo_env.models.local import LocalModel

log = logging.getLogger(__name__)

_WORKER = Path(__file__).with_name("ctranslate2_worker.py")
_MOST_DEFAULT_WORKERS = 4  # each holds a copy of the weights
# CTranslate2 reallocates its attention cache, a little larger, at every token. Mapping each block
# anew spends a third of the time in page faults, and a heap fragments to three times the need.
# So there is one heap, without the caches of small chunks that keep freed blocks from merging.
_ALLOCATOR = ":".join(
    f"glibc.malloc.{setting}"
    for setting in (
        "mmap_threshold=33554432",
        "trim_threshold=134217728",
        "hugetlb=1",
        "arena_max=1",
        "tcache_count=0",
        "mxfast=0",
    )
)
# On Intel, packed weights take 0.9 GB more a worker for the default model, for the same replies.
_WORKER_ENVIRONMENT = {"GLIBC_TUNABLES": _ALLOCATOR, "CT2_PACKED_GEMM": "0"}


class CTranslate2Model(LocalModel):
    """Runs one request at a time in each of several worker processes.

    With long prompts this is faster on a CPU than one large batch, and needs less memory.
    A `batch_size` above 1 decodes neighbours with the same prefix together. That is faster
    still, but they share one random stream, so each reply then depends on its neighbours.
    """

    def __init__(
        self, name: str, context_length: int | None, workers: int | None, batch_size: int
    ) -> None:
        super().__init__(name, context_length)
        if not (longest := longest_context(name)):
            raise ModelError(
                f"CTranslate2 cannot run the architecture of {name}. Set backend: transformers."
            )
        self.context_length = int(min(self.context_length, longest))
        self.identity = f"ctranslate2/int8/{self._replies_revision}/batch-{batch_size}"
        self._batch_size = batch_size
        self._cores = torch.get_num_threads()
        self._most_workers = workers or min(self._cores, _MOST_DEFAULT_WORKERS)
        self._workers: list[subprocess.Popen[str]] = []
        self._in_use = threading.Lock()
        weakref.finalize(self, _stop, self._workers)

    def _generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]:
        prompts = [self._prompt_ids(request) for request in requests]
        batches = list(self._batches(requests))
        count = max(1, min(len(batches), self._most_workers))
        idle: queue.SimpleQueue[subprocess.Popen[str]] = queue.SimpleQueue()

        def run(batch: list[int]) -> list[list[list[int]]]:
            job = self._job([requests[i] for i in batch], [prompts[i] for i in batch])
            worker = idle.get()
            try:
                return self._ask(worker, job | {"threads": max(1, self._cores // count)})
            finally:
                idle.put(worker)

        with self._in_use, ThreadPoolExecutor(count) as pool:
            for worker in self._running_workers(count):
                idle.put(worker)
            pending = {pool.submit(run, batch): batch for batch in batches}
            try:
                for future in as_completed(list(pending)):
                    results = future.result()
                    for i, rows in zip(pending.pop(future), results, strict=True):
                        yield i, self._completion(len(prompts[i][0]), rows)
            finally:
                if pending:
                    pool.shutdown(wait=False, cancel_futures=True)
                    _stop(self._workers)

    def _batches(self, requests: Sequence[Request]) -> Iterator[list[int]]:
        def shared(position: int) -> object:
            request = requests[position]
            return replace(request, prompt="", seed=0) if request.prefix else position

        for _, neighbours in groupby(range(len(requests)), shared):
            positions = list(neighbours)
            count = math.ceil(len(positions) / self._batch_size)
            yield from (positions[start::count] for start in range(count))

    def _job(self, batch: list[Request], prompts: list[tuple[list[int], int]]) -> dict[str, Any]:
        tokens = [self._tokenizer.convert_ids_to_tokens(ids) for ids, _ in prompts]
        shared = prompts[0][1]
        return {
            "prompts": [row[shared:] for row in tokens],
            "seed": derive_seed([request.seed for request in batch]),
            "options": {
                "static_prompt": tokens[0][:shared] or None,
                "num_hypotheses": batch[0].n,
                "max_length": batch[0].max_tokens,
                "end_token": self._end_ids,
                "sampling_topk": 0,  # the whole vocabulary
                # Greedy search refuses several hypotheses; this is as good as greedy.
                "sampling_temperature": max(batch[0].temperature, 1e-6),
            },
        }

    def _ask(self, worker: subprocess.Popen[str], job: dict[str, Any]) -> list[list[list[int]]]:
        assert worker.stdin and worker.stdout
        try:
            print(json.dumps(job), file=worker.stdin, flush=True)
            return list(json.loads(worker.stdout.readline()))
        except (OSError, ValueError) as error:
            raise ModelError(
                f"The CTranslate2 worker for {self.name} stopped. If memory ran out, lower "
                f"`workers`; if {self._folder} is damaged, delete it; or set backend: transformers."
            ) from error

    def _running_workers(self, count: int) -> list[subprocess.Popen[str]]:
        while len(self._workers) < count:
            self._convert_once()
            self._workers.append(
                subprocess.Popen(
                    [sys.executable, "-P", str(_WORKER), str(self._folder)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    env=_WORKER_ENVIRONMENT | dict(os.environ),
                    start_new_session=True,  # Ctrl-C is the parent's to handle
                )
            )
        return self._workers[:count]

    @property
    def _folder(self) -> Path:
        return converted_folder(self.revision)

    def _convert_once(self) -> None:
        with loading(self.name), FileLock(self._folder.with_suffix(".lock")):
            if not self._folder.exists():
                log.info("Converting %s to int8, once, into %s", self.name, self._folder)
                partial = self._folder.with_suffix(".partial")
                convert(self.name, partial)
                partial.rename(self._folder)


def _stop(workers: list[subprocess.Popen[str]]) -> None:
    while workers:
        with suppress(BrokenPipeError), workers.pop() as worker:
            worker.kill()
