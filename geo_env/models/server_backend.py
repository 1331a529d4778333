"""Generation on an OpenAI-compatible server. The manual is `docs/guides/servers.md`."""

import logging
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from pydantic import BaseModel

from geo_env.copying import Recipe, Shared
from geo_env.errors import ConfigError, ModelError
from geo_env.hashing import derive_seed, fingerprint
from geo_env.models.interface import Completion, Reply, Request
from geo_env.models.ledger import Account
from geo_env.models.server_connection import ListedModel, ServerConnection
from geo_env.models.server_pool import RequestPool
from geo_env.models.server_quirks import Action, is_filtered
from geo_env.models.server_sampling import changes_replies, plain_sampling
from geo_env.models.settings import ModelSettings
from geo_env.models.token_bounds import estimate_tokens, fewest_tokens, most_tokens
from geo_env.scoring import strip_reasoning

log = logging.getLogger(__name__)

DEFAULT_CONTEXT_LENGTH = 4096
_MOST_FRUITLESS_ROUNDS = 3
_SUSPICIOUS_REQUESTS = 4
_FILTERED = Reply("", cut_off=False, filtered=True)


class _Part(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    refusal: Any = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None
    native_finish_reason: str | None = None  # OpenRouter: as the model's provider gave it


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Chat(BaseModel):
    choices: list[_Choice]
    usage: _Usage | None = None


class ServerModel(Shared):
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._warned: set[str] = set()
        self._warning = threading.Lock()
        self._requests_by_variety = Counter[bool]()
        self._server = ServerConnection(
            settings.model,
            settings.api_key_env,
            settings.concurrency,
            settings.timeout,
            settings.retries,
        )
        self.url, self.concurrency = self._server.url, settings.concurrency
        model = self._choose_model()
        self.name = model.id
        self.context_length = self._usable_context(model)
        self._sampling = plain_sampling(settings, model)
        self._adjustments: set[Action] = set()  # what the server's refusals have called for
        shaping = settings.model_dump(
            include={"max_n", "max_tokens_field", "omit", "reasoning_tokens", "extra_body"}
        )
        if changes_replies(self._sampling, self._server.url, model):
            shaping["sampling"] = self._sampling
        self.identity = "server/" + fingerprint(self._server.url, model.id, model.root, shaping)

    def __reduce__(self) -> Recipe:
        """The settings only name the key's variable, which is read again."""
        return ServerModel, (self._settings,)

    def count_tokens(self, text: str) -> int:
        """An estimate. Trimming counts dozens of times a request, too often to ask a server."""
        return estimate_tokens(text)

    def complete(
        self, requests: Sequence[Request], account: Account
    ) -> Iterator[tuple[int, Completion]]:
        """After a failure no request starts, and those under way are yielded before the error."""
        with closing(RequestPool[int]([self])) as pool:
            for position, request in enumerate(requests):
                pool.add(position, self, request, account)
            while pool.is_busy:
                yield from pool.take()
        if pool.failure:
            raise pool.failure

    def complete_one(
        self, request: Request, account: Account, stop: threading.Event, abandoned: threading.Event
    ) -> Completion:
        """Complete a request, as `Served` describes."""
        # Greedy samples are all alike, and vLLM refuses to draw several.
        greedy = request.temperature == 0 and "temperature" not in self._settings.omit
        wanted = 1 if greedy else request.n
        replies: list[Reply] = []
        prompt_tokens = reply_tokens = rounds = fruitless = 0
        read: Sequence[Reply | str]
        problem = "no choices. Check the server's log."
        while len(replies) < wanted and fruitless < _MOST_FRUITLESS_ROUNDS:
            seed = derive_seed(request.seed, "round", rounds) if rounds else request.seed
            n = min(wanted - len(replies), self._settings.max_n or wanted)
            with account.ledger.holding(most_tokens(request.text) + n * self._most_reply(request)):
                if abandoned.is_set():
                    raise ModelError("The batch was interrupted.")
                chat = self._ask(request, n, seed, stop)
                if chat is None:
                    chat, read = _Chat(choices=[]), [self._filtered()] * (wanted - len(replies))
                else:
                    read = [self._read(choice) for choice in chat.choices[:n]]
                usable = [reply for reply in read if isinstance(reply, Reply)]
                usage = chat.usage or _Usage()
                asked = usage.prompt_tokens or estimate_tokens(request.text)
                written = usage.completion_tokens or sum(estimate_tokens(r.text) for r in usable)
                account.spend(asked + written)
            self._refuse_cut_prompt(request, usage.prompt_tokens)
            problem = next((why for why in read if isinstance(why, str)), problem)
            prompt_tokens, reply_tokens = prompt_tokens + asked, reply_tokens + written
            replies += usable
            rounds, fruitless = rounds + 1, 0 if usable else fruitless + 1
        if not replies:
            raise ModelError(f"{self.name} was asked {rounds} times, and returned {problem}")
        if len(replies) < wanted:
            self._warn_once(f"Some samples are left empty, since {self.name} returned {problem}")
            replies += [Reply("", cut_off=False)] * (wanted - len(replies))
        elif wanted > 1 and replies[0].text:
            self._watch_sampling(replies)
        replies *= request.n // wanted
        return Completion(tuple(replies), prompt_tokens, reply_tokens, rounds)

    def _watch_sampling(self, replies: list[Reply]) -> None:
        """Warns of a server that never samples. Short samples are often identical by chance."""
        with self._warning:
            self._requests_by_variety[len(set(replies)) > 1] += 1
            identical, varied = self._requests_by_variety[False], self._requests_by_variety[True]
        if identical >= _SUSPICIOUS_REQUESTS and not varied:
            self._warn_once(
                f"{self.name} gives identical samples at a temperature above 0. If the server "
                "ignores the temperature, turn on its sampling or set samples=1."
            )

    def _ask(self, request: Request, n: int, seed: int, stop: threading.Event) -> _Chat | None:
        """Up to `n` samples, in a request that the server takes. None if it filters the prompt."""
        adjustments = set(self._adjustments)
        while True:
            body = self._body(request, n, seed, adjustments)
            possible = {
                Action.FILTERED: True,
                Action.JOIN_SYSTEM: len(body["messages"]) > 1,
                Action.ONE_SAMPLE: "n" in body,
                Action.DROP_TOP_P: "top_p" in body and "top_p" in self._sampling,
            }
            actions = {action for action, applies in possible.items() if applies}
            outcome = self._server.post("chat/completions", body, _Chat, stop, actions)
            if outcome is Action.FILTERED:
                return None
            if isinstance(outcome, _Chat):
                break
            adjustments.add(outcome)
        # Only now is it known that the refusals were read rightly.
        for action in adjustments - self._adjustments:
            self._warn_once(f"{self.name} refused a request as it was, so {action.value}.")
        self._adjustments.update(adjustments)
        return outcome

    def _most_reply(self, request: Request) -> int:
        limit = self.context_length if "max_tokens" in self._settings.omit else request.max_tokens
        return limit + self._settings.reasoning_tokens

    def _body(
        self, request: Request, n: int, seed: int, adjustments: set[Action]
    ) -> dict[str, Any]:
        settings = self._settings
        body: dict[str, Any] = {"model": self.name, "messages": request.messages}
        if Action.JOIN_SYSTEM in adjustments:
            joined = "\n\n".join(message["content"] for message in request.messages)
            body["messages"] = [{"role": "user", "content": joined}]
        if n > 1 and Action.ONE_SAMPLE not in adjustments:
            body["n"] = n
        body |= self._sampling
        if Action.DROP_TOP_P in adjustments:
            del body["top_p"]
        if "max_tokens" not in settings.omit:
            body[settings.max_tokens_field] = request.max_tokens + settings.reasoning_tokens
        if "temperature" not in settings.omit:
            body["temperature"] = request.temperature
        if "seed" not in settings.omit:
            body["seed"] = seed
        return body | settings.extra_body

    def _read(self, choice: _Choice) -> Reply | str:
        """The reply, or what is wrong with a choice that is worth asking for again."""
        message, reason = choice.message or _Message(), choice.finish_reason
        reasons = filter(None, (reason, choice.native_finish_reason))
        if message.refusal or any(map(is_filtered, reasons)):
            return self._filtered()
        if reason in ("abort", "error"):
            return f"finish_reason {reason!r}. Check the server's log."
        content = message.content
        if isinstance(content, list):
            content = "".join(part.text for part in content if part.type == "text")
        cut_off = reason in ("length", "repetition")
        if text := strip_reasoning(content or ""):
            return Reply(text, cut_off)
        if cut_off or message.reasoning or message.reasoning_content or (content or "").strip():
            return (
                "reasoning but no answer. Raise reasoning_tokens, or turn reasoning off "
                "with extra_body."
            )
        return "null content. Check the server's log." if content is None else Reply("", False)

    def _filtered(self) -> Reply:
        self._warn_once(f"{self.name} refused a prompt, or withheld its reply. It is not scored.")
        return _FILTERED

    def _refuse_cut_prompt(self, request: Request, reported: int | None) -> None:
        fewest = fewest_tokens(request.text)
        if self._settings.detect_cut_prompts and reported and reported < 0.9 * fewest:
            raise ModelError(
                f"{self.name} read {reported} tokens of a prompt that has at least {fewest}, so "
                "the server cut it. Raise the server's context, or lower context_length to match. "
                "If it only miscounts, set detect_cut_prompts: false."
            )

    def _choose_model(self) -> ListedModel:
        name = self._settings.served_model
        listed = self._server.list_models(needed=not name)
        if name:
            # Lists omit aliases, so only a request can tell that a name is unknown.
            return next((model for model in listed if model.id == name), ListedModel(id=name))
        if len(listed) != 1:
            raise ConfigError(
                f"{self._server.url} lists {len(listed) or 'no'} models. "
                + self._server.advice_on_models()
            )
        return listed[0]

    def _usable_context(self, model: ListedModel) -> int:
        limits = [limit for limit in (self._settings.context_length, model.max_model_len) if limit]
        if not limits:
            self._warn_once(
                f"The server does not give the context length of {self.name}, so "
                f"{DEFAULT_CONTEXT_LENGTH} tokens are used. Set context_length to change that."
            )
            return DEFAULT_CONTEXT_LENGTH
        if min(limits) <= self._settings.reasoning_tokens:
            raise ConfigError(f"reasoning_tokens must be below the context of {min(limits)}.")
        return min(limits) - self._settings.reasoning_tokens

    def _warn_once(self, message: str) -> None:
        with self._warning:
            if message not in self._warned:
                self._warned.add(message)
                log.warning("%s", message)
