"""An engine whose answers a language model writes (A.1.2)."""

import logging
from collections.abc import Sequence
from typing import Literal

from pydantic import NonNegativeFloat, PositiveInt

from geo_env.engines.attribution import Attributor
from geo_env.engines.interface import Answer, EngineRequest
from geo_env.errors import ConfigError, ModelError
from geo_env.models import ModelClient, ModelSettings, Request
from geo_env.models.trimming import tokens_left, trim_evenly
from geo_env.scoring import parse_answer

log = logging.getLogger(__name__)

_SYSTEM = "You answer questions from search results."
_TASKS = {
    "native": (
        "Answer the question from these sources alone, in a few clear sentences. End every "
        "sentence with the number of each source that supports it, like [2] or [1][3]. "
        "Do not list the sources afterwards."
    ),
    "attributed": "Answer the question in two or three sentences, using the sources above.",
}
_DEFAULT_MAX_TOKENS = {"native": 512, "attributed": 80}
_MIN_SOURCE_TOKENS = 16


class GenerativeSettings(ModelSettings):
    # "native" trusts the model's own [n]. Small models write none, and need "attributed".
    citations: Literal["native", "attributed"] = "attributed"
    temperature: NonNegativeFloat = 0.5
    # The length of an answer: by default 80 if attributed, 512 if native.
    max_tokens: PositiveInt | None = None


class GenerativeEngine:
    default_samples = 5

    def __init__(self, client: ModelClient, settings: GenerativeSettings) -> None:
        self.name = f"{client.model.name} ({settings.citations} citations)"
        self.usage = client.usage
        self._client, self._settings = client, settings
        self._max_tokens = settings.max_tokens or _DEFAULT_MAX_TOKENS[settings.citations]
        self._warned_of_trimming = False

    def answer(self, requests: Sequence[EngineRequest]) -> list[list[Answer]]:
        shown = [self._fit(request) for request in requests]
        completions = self._client.generate(list(map(self._ask, requests, shown)))
        results = []
        for request, sources, completion in zip(requests, shown, completions, strict=True):
            attributor = Attributor(sources) if self._settings.citations == "attributed" else None
            answers = []
            for reply in completion.replies:
                sentences = parse_answer(reply.text, len(sources))
                if attributor:
                    sentences = [attributor.cite(sentence.text) for sentence in sentences]
                # An empty reply is a failure. It is left out, not scored as citing nobody.
                if sentences:
                    trimmed = sources != request.sources
                    answers.append(Answer(tuple(sentences), reply.cut_off, trimmed))
            if not answers:
                raise ModelError(
                    f"{self.name} wrote no answer to {request.query!r}. If it spends its tokens "
                    "on reasoning, raise the engine's max_tokens."
                )
            results.append(answers)
        return results

    def _ask(self, request: EngineRequest, sources: Sequence[str]) -> Request:
        return Request(
            system=_SYSTEM,
            prompt=self._prompt(request.query, sources),
            n=request.samples,
            max_tokens=self._max_tokens,
            temperature=self._settings.temperature,
            seed=request.seed,
        )

    def _prompt(self, query: str, sources: Sequence[str]) -> str:
        listing = "\n\n".join(f"[{n}] {text.strip()}" for n, text in enumerate(sources, start=1))
        return f"Sources:\n{listing}\n\n{_TASKS[self._settings.citations]}\nQuestion: {query}"

    def _fit(self, request: EngineRequest) -> tuple[str, ...]:
        model = self._client.model
        frame = self._prompt(request.query, [""] * len(request.sources))
        room = tokens_left(model.context_length, model.count_tokens, _SYSTEM, frame)
        room -= self._max_tokens
        if room < _MIN_SOURCE_TOKENS * len(request.sources):
            raise ConfigError(
                f"A context of {model.context_length} tokens leaves {model.name} no room for "
                "the sources. Raise context_length, lower max_tokens, or shorten the query."
            )
        sources = tuple(trim_evenly(request.sources, room, model.count_tokens))
        if sources != request.sources and not self._warned_of_trimming:
            self._warned_of_trimming = True
            log.warning(
                "The sources for %r do not fit the context of %s, so the longest were trimmed "
                'evenly to %d tokens in all. info["trimmed"] marks every such evaluation.',
                request.query,
                model.name,
                room,
            )
        return sources
