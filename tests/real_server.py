"""`transformers serve` on the loopback interface."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from geo_env.models.server_transport import Transport

_START_SECONDS = 300


@contextmanager
def transformers_serve(model, folder):
    """Yield the settings that reach it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--device", "cpu"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"]
    log, address = folder / "serve.log", f"http://127.0.0.1:{port}"
    with log.open("w") as output:
        server = subprocess.Popen(
            command,
            stdout=output,
            stderr=output,
            env=os.environ | {"HF_HUB_DISABLE_UPDATE_CHECK": "1"},
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _healthy(address):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        # It follows the model's generation config, and SmolLM2's does not sample.
        sampling = {
            "generation_config": '{"do_sample": true, "top_k": 0, "repetition_penalty": 1.0}'
        }
        yield {"model": f"{address}/v1", "context_length": 2048, "extra_body": sampling}
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)  # the model has a process of its own
        server.wait()


def _healthy(address):
    return getattr(Transport(address, None, 1).send("health", None, 5), "is_success", False)
