"""HTTP to an OpenAI-compatible server: the key, bounded retries, and errors with a remedy.

The `openai` client is not used. It adds headers from OPENAI_* variables to requests for any
host, its waits cannot be interrupted, and it does not retry a malformed body.
"""

import json
import logging
import os
import random
import threading
import time
from collections.abc import Container
from typing import Any, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError

from geo_env.errors import ConfigError, ModelError
from geo_env.models.server_quirks import UNCODED, Action, Quirk, quirk_of
from geo_env.models.server_transport import NoResponse, Response, Transport

log = logging.getLogger(__name__)

Shape = TypeVar("Shape", bound=BaseModel)

_LISTING_TIMEOUT = 15.0
_FIRST_WAIT = 0.5
_LONGEST_BACKOFF = 30.0
_LONGEST_RETRY_AFTER = 120.0
_QUIET_SECONDS = 10.0


class ListedModel(BaseModel):
    id: str
    root: str | None = None  # vLLM: the weights behind the name
    max_model_len: int | None = None
    owned_by: str | None = None


class _Listing(BaseModel):
    data: list[ListedModel]


class _Error(BaseModel, extra="allow"):
    code: Any = None


class _Outcome(BaseModel):
    """A reply or one of its choices, as far as it reports an error."""

    error: _Error | str | None = None
    finish_reason: str | None = None
    choices: list["_Outcome"] | None = None


class ServerConnection:
    """Safe to use from many threads."""

    def __init__(
        self, url: str, key_variable: str | None, concurrency: int, timeout: float, retries: int
    ) -> None:
        self._key_variable, self._timeout, self._retries = key_variable, timeout, retries
        self._key = _read_key(key_variable) if key_variable else None
        self._listed: list[ListedModel] = []
        self._quiet_until: dict[int, float] = {}
        self.url = url.rstrip("/") + ("" if urlsplit(url).path.strip("/") else "/v1")
        self._transport = Transport(self.url, self._key, concurrency)

    def list_models(self, needed: bool) -> list[ListedModel]:
        """The first contact. The list is empty if the server has no usable one."""
        attempt = 0
        while True:
            response = self._transport.send("models", None, min(self._timeout, _LISTING_TIMEOUT))
            if isinstance(response, NoResponse):
                if not response.dropped:
                    raise ModelError(
                        f"Cannot reach {self.url}: {self._describe(response)}. Check the URL, and "
                        "that the server has finished starting."
                    )
            elif response.is_redirect or self._lacks_key(response):
                raise self._refusal(response, _quirk(response))
            elif response.status == 401 and needed:
                raise ModelError(
                    f"{self._refusal(response, _quirk(response))} If the key is good, set "
                    "served_model, so that the list of models is not needed."
                )
            # A list that is only busy must not pass for missing: the context would change.
            elif response.status in (500, 501) or _quirk(response).action is not Action.RETRY:
                listing = _parse(response, _Listing)
                self._listed = listing.data if listing else []
                return self._listed
            self._wait_or_give_up(attempt, response, threading.Event())
            attempt += 1

    def post(
        self,
        path: str,
        body: dict[str, Any],
        shape: type[Shape],
        stop: threading.Event,
        possible: Container[Action] = (),
    ) -> Shape | Action:
        """The reply, or the `possible` action that a refusal calls for. `stop` ends the retries."""
        # ASCII, so that a stray surrogate in a scraped page cannot fail to encode.
        content, attempt = json.dumps(body).encode(), 0
        while True:
            response = self._transport.send(path, content, self._timeout)
            if isinstance(response, Response):
                response = _with_status_of_its_error(response)
                if (parsed := _parse(response, shape)) is not None:
                    return parsed
                if not response.is_success:
                    quirk = _quirk(response, possible)
                    if quirk.action is Action.STOP:
                        raise self._refusal(response, quirk)
                    if quirk.action is not Action.RETRY:
                        return quirk.action
            self._wait_or_give_up(attempt, response, stop)
            attempt += 1

    def advice_on_models(self) -> str:
        names = [model.id for model in self._listed]
        if not names:
            return "Set served_model to the model's name, and check the URL: most end in /v1."
        more = f" and {len(names) - 30} more" if len(names) > 30 else ""
        return f"Set served_model to one of: {', '.join(names[:30])}{more}."

    def _wait_or_give_up(
        self, attempt: int, fault: Response | NoResponse, stop: threading.Event
    ) -> None:
        problem = self._describe(fault)
        asked = (fault.retry_after or 0) if isinstance(fault, Response) else 0
        if asked > _LONGEST_RETRY_AFTER:
            raise ModelError(
                f"{self.url} asks for a wait of {asked:.0f} s: {problem}. Check the account's "
                "quota, and run again later."
            )
        if attempt < self._retries:
            backoff = min(_FIRST_WAIT * 2 ** min(attempt, 16), _LONGEST_BACKOFF)
            # Jitter, so that requests which failed together do not return together.
            wait = max(asked, backoff * random.SystemRandom().uniform(0.75, 1))
            # An outage fails every request at once, and one line for each attempt is enough.
            if (now := time.monotonic()) >= self._quiet_until.get(attempt, now):
                self._quiet_until[attempt] = now + _QUIET_SECONDS
                log.info("%s: %s. Trying again in %.1f s.", self.url, problem, wait)
            if not stop.wait(wait):
                return
        raise ModelError(
            f"{self.url} failed on attempt {attempt + 1} of {self._retries + 1}: {problem}. Check "
            "the server. If it is only busy, lower concurrency, or raise timeout or retries."
        )

    def _lacks_key(self, listing: Response) -> bool:
        """Some providers refuse the list to a key that is good for requests. vLLM never does."""
        from_vllm = listing.content.replace(b" ", b"") == b'{"error":"Unauthorized"}'
        return listing.status == 401 and (from_vllm or not self._key)

    def _refusal(self, response: Response, quirk: Quirk) -> ModelError:
        key = (
            f"Check the key in {self._key_variable}, and that it may use this model."
            if self._key
            else "Put the key in an environment variable, and name that in api_key_env."
        )
        remedy = quirk.remedy.format(key=key, models=self.advice_on_models())
        if remedy == key:
            # Without the body, in which some servers quote a part of the key.
            status = response.status or 200
            return ModelError(f"{self.url} refused access (HTTP {status}). {remedy}")
        return ModelError(f"{self.url} refused a request: {self._describe(response)}. {remedy}")

    def _describe(self, fault: Response | NoResponse) -> str:
        if isinstance(fault, NoResponse):
            text = fault.reason
        elif fault.is_success:
            text = f"malformed reply {fault.text}"
        else:
            text = f"HTTP {fault.status or 200} {fault.text}"
        if self._key:
            text = text.replace(self._key, "***")
        return " ".join(text.split())[:400]


def _read_key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise ConfigError(f"api_key_env names {variable}, which is not set. Export the key in it.")
    # A line break would begin another header.
    if not (key.isascii() and key.isprintable()):
        raise ConfigError(f"{variable} holds characters that no key has. Copy the key again.")
    return key


def _parse(response: Response, shape: type[Shape]) -> Shape | None:
    try:
        return shape.model_validate_json(response.content) if response.is_success else None
    except ValidationError:
        return None


def _quirk(response: Response, possible: Container[Action] = ()) -> Quirk:
    return quirk_of(response.status, response.text, response.retry_after is not None, possible)


def _with_status_of_its_error(response: Response) -> Response:
    """A gateway that has already sent its 200 reports a later failure in the body."""
    outcome = _parse(response, _Outcome) if b'"error"' in response.content else None
    if outcome is None:
        return response
    choices = outcome.choices or []
    if any(not choice.error and choice.finish_reason != "error" for choice in choices):
        return response  # the other samples are asked for again
    error = outcome.error or next((choice.error for choice in choices if choice.error), None)
    if not error:
        return response
    code = str(getattr(error, "code", ""))
    status = int(code) if code in map(str, range(400, 600)) else UNCODED
    # Without the choices, whose words would pass for the error's.
    said = json.dumps({"error": error if isinstance(error, str) else error.model_dump()})
    return Response(status, said.encode(), response.retry_after)
