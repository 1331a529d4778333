"""One HTTP exchange at a time on each of a few kept connections.

libcurl does them outside Python's global lock. A client written in Python holds it so long that
replies wait to be read, and a fast server stands idle.
"""

import os
import queue
import re
from dataclasses import dataclass
from typing import cast
from urllib.parse import urlsplit

import certifi
import pycurl

_CONNECT_SECONDS = 5
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_RETRY_AFTER_MS = re.compile(rb"\nretry-after-ms:[ \t]*(\d+(?:\.\d+)?)\s")


@dataclass(frozen=True)
class Response:
    status: int
    content: bytes
    retry_after: float | None  # seconds

    @property
    def text(self) -> str:
        return self.content.decode(errors="replace")

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_redirect(self) -> bool:
        return 300 <= self.status < 400


@dataclass(frozen=True)
class NoResponse:
    reason: str
    dropped: bool  # the server was reached, and hung up


class Transport:
    """Safe to use from many threads, of which at most `concurrency` hold a connection."""

    def __init__(self, url: str, key: str | None, concurrency: int) -> None:
        self._url = url
        self._headers = ["Content-Type: application/json", "Expect:"]
        self._headers += [f"Authorization: Bearer {key}"] if key else []
        self._idle: queue.SimpleQueue[pycurl.Curl] = queue.SimpleQueue()
        for _ in range(concurrency):
            self._idle.put(self._new_connection())

    def send(self, path: str, body: bytes | None, timeout: float) -> Response | NoResponse:
        """POST the body, or GET without one. Redirects are not followed."""
        curl = self._idle.get()
        try:
            curl.setopt(pycurl.URL, f"{self._url}/{path}".encode())
            curl.setopt(pycurl.TIMEOUT_MS, max(1, round(1000 * timeout)))
            curl.setopt(*((pycurl.HTTPGET, True) if body is None else (pycurl.POSTFIELDS, body)))
            headers: list[bytes] = []
            curl.setopt(pycurl.HEADERFUNCTION, headers.append)
            content = curl.perform_rb()
            status = curl.getinfo(pycurl.RESPONSE_CODE)
            return Response(status, content, _retry_after(curl, b"".join(headers).lower()))
        except pycurl.error as error:
            code, reason = cast(tuple[int, str], error.args)
            hang_ups = pycurl.E_GOT_NOTHING, pycurl.E_RECV_ERROR, pycurl.E_PARTIAL_FILE
            return NoResponse(reason, dropped=code in (*hang_ups, pycurl.E_SEND_ERROR))
        finally:
            self._idle.put(curl)

    def _new_connection(self) -> pycurl.Curl:
        curl = pycurl.Curl()
        curl.setopt(pycurl.HTTPHEADER, self._headers)
        curl.setopt(pycurl.CONNECTTIMEOUT, _CONNECT_SECONDS)
        curl.setopt(pycurl.NOSIGNAL, True)  # required in threads
        curl.setopt(pycurl.CAINFO, os.fsencode(os.environ.get("SSL_CERT_FILE") or certifi.where()))
        if urlsplit(self._url).hostname in _LOOPBACK:
            curl.setopt(pycurl.NOPROXY, "*")  # a proxy cannot reach this machine
        return curl


def _retry_after(curl: pycurl.Curl, headers: bytes) -> float | None:
    if finer := _RETRY_AFTER_MS.search(headers):
        return float(finer[1]) / 1000
    return float(curl.getinfo(pycurl.RETRY_AFTER)) if b"\nretry-after:" in headers else None
