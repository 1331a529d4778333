"""A scripted OpenAI-compatible server on the loopback interface."""

import json
import random
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Body = dict[str, Any]


@dataclass(frozen=True)
class Response:
    body: Any = ""  # a str is sent as it is, anything else as JSON
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


DROP = Response("close the connection without a reply")
CUT = Response("close the connection in the middle of a reply")
HANG = Response("stay silent until the server closes")

Step = Response | Callable[[Body], Response]


def choice(content: Any, finish_reason: str = "stop", **message: Any) -> Body:
    return {"message": {"content": content, **message}, "finish_reason": finish_reason}


def chat(*choices: str | Body, **usage: int) -> Response:
    listed = [choice(item) if isinstance(item, str) else item for item in choices]
    return Response({"choices": listed, "usage": usage or None})


def error(
    status: int, message: str = "failed", retry_after: str | None = None, **fields: Any
) -> Response:
    headers = {"Retry-After": retry_after} if retry_after else {}
    return Response({"error": {"message": message, **fields}}, status, headers)


def listing(*names: str, **fields: Any) -> Response:
    return Response({"data": [{"id": name, **fields} for name in names]})


def cited_answers(body: Body) -> Response:
    """Like vLLM, it samples with `seed + i`, and refuses several greedy samples."""
    n, seed = body.get("n", 1), body.get("seed", 0)
    if n > 1 and body.get("temperature") == 0:
        return error(400, "n must be 1 when using greedy sampling")
    return chat(*(f"This is sample {seed + i} of the answer [1]." for i in range(n)))


def engine_and_rewriter(body: Body) -> Response:
    """Edits a document if asked for one reply, and else cites at random. A token is a word."""
    prompt, rng = body["messages"][-1]["content"], random.Random(json.dumps(body))
    if "n" in body:
        texts = [f"This is so [{rng.randint(1, 5)}]. And that [1]." for _ in range(body["n"])]
    else:
        document = prompt.split("\n\n")[1]
        texts = [f"{document} This is edit {rng.randrange(10**9)}."]
    words = sum(len(text.split()) for text in texts)
    return chat(*texts, prompt_tokens=len(prompt.split()) + 10, completion_tokens=words)


class MockServer:
    """Chat requests take the steps of `script` in turn, and then `default`.

    Requests for the model list do the same with `models_script` and `models`.
    """

    def __init__(self, default: Step = cited_answers, path: str = "/v1") -> None:
        self.default, self._path = default, path
        self.script: deque[Step] = deque()
        self.models = listing("mock", max_model_len=8192)
        self.models_script: deque[Response] = deque()
        self.key: str | None = None
        self.requests: list[Body] = []  # the chat requests
        self.headers: list[dict[str, str]] = []  # of all requests
        self.most_at_once = 0
        self._at_once = 0
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.mock = self
        self.url = f"http://127.0.0.1:{self._http.server_port}{path}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()

    def respond(self, path: str, headers: dict[str, str], body: Body) -> Response:
        if self._closed.is_set():  # a kept-alive connection outlives the listener
            return DROP
        self.headers.append(headers)
        if self.key and headers.get("Authorization") != f"Bearer {self.key}":
            return error(401, f"Incorrect key: {headers.get('Authorization')}")
        if path == f"{self._path}/models":
            response = self.models_script.popleft() if self.models_script else self.models
        elif path == f"{self._path}/chat/completions":
            response = self._chat(body)
        else:
            response = error(404, "Not Found")
        if response is HANG:
            self._closed.wait()
            return DROP
        return response

    def _chat(self, body: Body) -> Response:
        with self._lock:
            self.requests.append(body)
            step = self.script.popleft() if self.script else self.default
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            return step(body) if callable(step) else step
        finally:
            with self._lock:
                self._at_once -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    mock: MockServer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):  # a client that timed out has left
            super().handle()

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        response = self.server.mock.respond(self.path, dict(self.headers), body)
        if response is CUT:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{")
        if response is DROP or response is CUT:
            self.close_connection = True
            return
        text = response.body if isinstance(response.body, str) else json.dumps(response.body)
        self.send_response(response.status)
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST

    def log_message(self, *_: Any) -> None:
        pass
