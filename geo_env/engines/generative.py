"""An engine whose answers a language model writes (A.1.2)."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pydantic import NonNegativeFloat, PositiveInt, model_validator

from geo_env.engines.attribution import Attributor
from geo_env.engines.interface import Answer, EngineRequest
from geo_env.errors import ConfigError, ModelError
from geo_env.models import Completion, ModelClient, ModelSettings, Request, Usage
from geo_env.models.client import Call
from geo_env.models.settings import is_server_url
from geo_env.models.token_bounds import most_tokens
from geo_env.models.trimming import tokens_left, trim_evenly
from geo_env.scoring import parse_answer

log = logging.getLogger(__name__)

_SYSTEM = "You answer questions from search results."
_PROMPTS = {
    # What evaluations of one task share comes first, for a server's prefix cache.
    "native": (
        "Answer the question from the sources below alone, in a few clear sentences. End every "
        "sentence with the number of each source that supports it, like [2] or [1][3]. "
        "Do not list the sources afterwards.\n\nQuestion: {query}\n\nSources:\n{listing}"
    ),
    # For small models, the question stands right before the answer.
    "attributed": (
        "Sources:\n{listing}\n\n"
        "Answer the question in two or three sentences, using the sources above.\nQuestion: {query}"
    ),
}
_DEFAULT_MAX_TOKENS = {"native": 512, "attributed": 80}
_MIN_SOURCE_TOKENS = 16
_MIN_ANSWERS_TO_JUDGE = 5


class GenerativeSettings(ModelSettings):
    """The settings of an engine in which a language model writes the answers."""

    citations: Literal["native", "attributed"] = "attributed"
    """Who decides what a sentence cites. With `native`, the model writes its own `[n]`. Small
    models do not, so `attributed` credits each sentence to the sources whose words support it. On a
    server the default is `native`.
    """
    temperature: NonNegativeFloat = 0.5
    """The temperature at which answers are sampled."""
    max_tokens: PositiveInt | None = None
    """The most tokens in an answer. If unset, it is 80 with attributed citations and 512 with
    native ones.
    """

    @model_validator(mode="before")
    @classmethod
    def _cite_natively_on_a_server(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and is_server_url(values.get("model")):
            return {"citations": "native", **values}
        return values

    def ask(self, request: EngineRequest) -> Request:
        """Build the prompt and the sampling parameters for one engine request."""
        listing = "\n\n".join(f"[{n}] {text.strip()}" for n, text in enumerate(request.sources, 1))
        return Request(
            system=_SYSTEM,
            prompt=_PROMPTS[self.citations].format(query=request.query, listing=listing),
            n=request.samples,
            max_tokens=self.max_tokens or _DEFAULT_MAX_TOKENS[self.citations],
            temperature=self.temperature,
            seed=request.seed,
        )


class GenerativeEngine:
    """An engine in which a language model answers from the numbered sources."""

    default_samples = 5

    def __init__(self, client: ModelClient, settings: GenerativeSettings) -> None:
        self.name = f"{client.model.name} ({settings.citations} citations)"
        self.model, self.client, self._settings = client.model, client, settings
        self._warned_of_trimming = self._warned_of_citations = False
        self._answers = self._uncited = 0

    @property
    def usage(self) -> Usage:
        """The calls and tokens that this engine has paid for or found in the cache."""
        return self.client.usage

    def answer(self, requests: Sequence[EngineRequest]) -> list[list[Answer]]:
        """Return the model's answers for each request."""
        return self.client.make(list(map(self.call, requests)))

    def call(self, request: EngineRequest) -> Call[list[Answer]]:
        """Prepare the model's call for one request, without making it."""
        shown = self._fit(request)
        read = partial(self._read, shown, trimmed=shown != request)
        return Call(self.client, self._settings.ask(shown), read)

    def _read(self, request: EngineRequest, completion: Completion, trimmed: bool) -> list[Answer]:
        attributed = self._settings.citations == "attributed"
        attributor = Attributor(request.sources) if attributed else None
        answers = []
        for reply in completion.replies:
            sentences = parse_answer(reply.text, len(request.sources))
            if attributor:
                sentences = [attributor.cite(sentence.text) for sentence in sentences]
            # An empty reply is a failure. It is left out, not scored as citing nobody.
            if sentences:
                answers.append(Answer(tuple(sentences), reply.cut_off, trimmed))
        if not answers and any(reply.filtered for reply in completion.replies):
            return [Answer((), filtered=True)]
        if not answers:
            raise ModelError(
                f"{self.name} wrote no answer to {request.query!r}. If it spends its tokens on "
                "reasoning, raise the engine's max_tokens. Otherwise remove that task."
            )
        return answers if attributed else self._check_citations(request, answers)

    def _check_citations(self, request: EngineRequest, answers: list[Answer]) -> list[Answer]:
        """Leave out answers that were cut off before a citation, and warn if most have none."""
        kept = [answer for answer in answers if answer.cited or not answer.cut_off]
        if not kept:
            raise ModelError(
                f"Every answer of {self.name} to {request.query!r} was cut off before it cited a "
                "source. Raise the engine's max_tokens, or set citations: attributed if the "
                "model does not cite."
            )
        self._answers += len(answers)
        self._uncited += sum(not answer.cited for answer in answers)
        mostly_uncited = (
            self._answers >= _MIN_ANSWERS_TO_JUDGE and 2 * self._uncited > self._answers
        )
        if mostly_uncited and not self._warned_of_citations:
            self._warned_of_citations = True
            log.warning(
                "%d of %d answers of %s cite no source, so its shares say little. For a model "
                "that does not cite, set citations: attributed.",
                self._uncited,
                self._answers,
                self.name,
            )
        return kept

    def _fit(self, request: EngineRequest) -> EngineRequest:
        model = self.model
        frame = self._settings.ask(replace(request, sources=("",) * len(request.sources)))
        room = tokens_left(model.context_length, model.count_tokens, frame.system, frame.prompt)
        room -= frame.max_tokens
        if room < _MIN_SOURCE_TOKENS * len(request.sources):
            raise ConfigError(
                f"A context of {model.context_length} tokens leaves {model.name} no room for "
                "the sources. Raise context_length, lower max_tokens, or shorten the query."
            )
        if most_tokens("".join(request.sources)) <= room:  # spares counting in the usual case
            return request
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
        return replace(request, sources=sources)
