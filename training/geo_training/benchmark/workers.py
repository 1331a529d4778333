"""Processes that make calls side by side: joblib's on this machine, or those of a Ray cluster."""

import os
import queue
import socket
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from joblib import cpu_count
from joblib.externals import loky

from geo_env import ConfigError
from geo_env.extras import require_extra

T = TypeVar("T")


class WorkerLostError(Exception):
    """The process that was making a call has died."""


class Workers(Protocol):
    """Up to `count` threads may be in `call` at once."""

    count: int

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """The result of the function in another process."""

    def close(self) -> None:
        """End the calls that are under way."""


class LocalWorkers:
    """Each has an executor of its own, since an executor that loses a process kills the rest."""

    def __init__(self, count: int) -> None:
        # It replaces a worker that has grown by loading a model, between two calls.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        self.count, self._all = count, list[Any]()
        self._idle: queue.LifoQueue[Any] = queue.LifoQueue()
        for _ in range(count):
            self._idle.put(self._executor())

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """The result of the function in an idle process."""
        executor = self._idle.get()
        try:
            result: T = executor.submit(function, *arguments).result()
        except loky.BrokenProcessPool as error:
            executor = self._executor()
            raise WorkerLostError from error
        finally:
            self._idle.put(executor)
        return result

    def close(self) -> None:
        """Kill the processes."""
        for executor in self._all:
            executor.shutdown(kill_workers=True)

    def _executor(self) -> Any:
        threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, cpu_count() // self.count))
        executor = loky.ProcessPoolExecutor(
            1, initializer=_die_with, initargs=(os.getpid(),), env={"OMP_NUM_THREADS": threads}
        )
        self._all.append(executor)
        return executor


class RayWorkers:
    """Ray logs a task's environment, so none is sent: each node must have its own keys."""

    def __init__(self, address: str, count: int | None, gpus: float) -> None:
        require_extra("ray", "ray", "A benchmark on a cluster")
        import ray

        self._ray: Any = ray
        self._ours, self._gpus, self._under_way = not ray.is_initialized(), gpus, set[Any]()
        try:
            if self._ours:
                if address != "auto":  # Ray itself would try for many minutes
                    host, _, port = address.rpartition(":")
                    socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
                ray.init(address, logging_level="warning")
        except (OSError, OverflowError, RuntimeError, ray.exceptions.RayError) as error:
            raise ConfigError(
                f"Cannot join a Ray cluster at {address}: {error}. Start it with `ray start`, and "
                "run this command on one of its nodes."
            ) from error
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        needs = {"CPU": 1.0} | ({"GPU": gpus} if gpus else {})
        self.count = count or sum(
            int(min(node.get(kind, 0) / need for kind, need in needs.items())) for node in nodes
        )
        if not self.count:
            self.close()
            raise ConfigError(
                f"No node at {address} has a CPU{' and gpus_per_job GPUs' * bool(gpus)} to offer. "
                "Add one, or set jobs to wait for the autoscaler."
            )

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """The result of the function in a task of the cluster."""
        errors = self._ray.exceptions
        remote = self._ray.remote(num_gpus=self._gpus, max_retries=0)(function)
        self._under_way.add(task := remote.remote(*arguments))
        try:
            result: T = task.future().result()
        except errors.RayTaskError as error:
            if isinstance(error.cause, ImportError) or "failed to import" in str(error):
                raise ConfigError(
                    f"A node cannot import what the benchmark needs:\n{error}\nInstall the same "
                    "geo-gym and packages on every node."
                ) from None
            raise
        except errors.RayError as error:
            raise WorkerLostError from error
        finally:
            self._under_way.discard(task)
        return result

    def close(self) -> None:
        """Leave the cluster running, and a connection that the caller made open."""
        for task in list(self._under_way):
            self._ray.cancel(task, force=True)
        if self._ours:
            self._ray.shutdown()


def _die_with(parent: int) -> None:
    """The worker of a killed command must not go on paying, or write beside the next attempt."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
