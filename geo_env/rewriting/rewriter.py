"""Apply a strategy to a document with a language model (Eq. 1)."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, cast

from pydantic import BeforeValidator, Field, NonNegativeFloat

from geo_env.errors import ConfigError
from geo_env.language import language
from geo_env.models import (
    Account,
    CallCache,
    Completion,
    ModelClient,
    ModelSettings,
    Request,
    Usage,
    open_model,
)
from geo_env.models.client import Call
from geo_env.models.trimming import TokenCounter, head, tokens_left
from geo_env.plugins import PluginSettings, check_methods, parse_model
from geo_env.rewriting.editor import Editor, EditorSettings
from geo_env.rewriting.interface import Rewrite, Rewriter, RewriteRequest
from geo_env.rewriting.replies import extract_document

log = logging.getLogger(__name__)

_SYSTEM = "You are an editor who rewrites web pages."
_FACTS = "You may add these true facts to the text, and no others:\n"
_MIN_DOCUMENT_TOKENS = 16


class RewriterSettings(ModelSettings):
    """The settings of a rewriter that is a language model."""

    temperature: NonNegativeFloat = 0.5
    """The temperature at which rewrites are sampled."""
    max_growth: float = Field(default=1.6, ge=1)
    """A reply may have this many times the document's tokens, plus `extra_tokens`. A rewrite that
    reaches the limit fails as `cut_off`.
    """
    extra_tokens: int = Field(default=64, ge=0)
    """The tokens that a reply may have beyond `max_growth`. Room for the task's facts is added to
    them.
    """

    def ask(self, request: RewriteRequest, count: TokenCounter) -> Request:
        """Build the prompt and the sampling parameters for one rewrite."""
        spare = self.extra_tokens + (count(request.facts) if request.facts else 0)
        return Request(
            system=_SYSTEM,
            prefix=_context(request, request.document),
            prompt=_instruction(request),
            max_tokens=int(count(request.document) * self.max_growth) + spare,
            temperature=self.temperature,
            seed=request.seed,
        )


AnyRewriterSettings = RewriterSettings | EditorSettings | PluginSettings
RewriterSpec = str | os.PathLike[str] | Mapping[str, Any] | AnyRewriterSettings | Rewriter
"""Anything that names a rewriter: a name, URL or folder, its settings, or a `Rewriter`."""


class LMRewriter:
    """A rewriter in which a language model follows the strategy's prompt."""

    def __init__(self, client: ModelClient, settings: RewriterSettings) -> None:
        self.name = client.model.name
        self.model, self.client, self._settings = client.model, client, settings

    @property
    def usage(self) -> Usage:
        """The calls and tokens that this rewriter has paid for or found in the cache."""
        return self.client.usage

    def rewrite(self, requests: Sequence[RewriteRequest]) -> list[Rewrite]:
        """Return one `Rewrite` for each request."""
        return self.client.make(list(map(self.call, requests)))

    def call(self, request: RewriteRequest) -> Call[Rewrite]:
        """Prepare the model's call for one request, without making it."""
        part = self._part_that_fits(request)
        asked = self._settings.ask(replace(request, document=part), self.model.count_tokens)

        def read(completion: Completion) -> Rewrite:
            (reply,) = completion.replies
            if reply.filtered:
                return Rewrite(request.document, "filtered")
            # The facts are left out, or using one word for word would count as an echo.
            prompt = _context(replace(request, facts=""), "") + _FACTS + asked.prompt
            result = extract_document(reply, part, request.query, prompt)
            return Rewrite(result.text + request.document[len(part) :], result.failure)

        return Call(self.client, asked, read)

    def _part_that_fits(self, request: RewriteRequest) -> str:
        model, settings = self.model, self._settings
        # The facts count twice, as the reply may hold them too.
        fixed = (_SYSTEM, _context(request, ""), _instruction(request), request.facts)
        room = tokens_left(model.context_length, model.count_tokens, *fixed) - settings.extra_tokens
        limit = int(room / (1 + settings.max_growth))
        if limit < _MIN_DOCUMENT_TOKENS:
            raise ConfigError(
                f"A context of {model.context_length} tokens leaves {model.name} no room for "
                "the document. Raise the rewriter's context_length, or lower its extra_tokens."
            )
        part = head(request.document, limit, model.count_tokens)
        if part != request.document:
            log.warning(
                "The document for %r is too long for %s: its first %d tokens are rewritten, "
                "and the rest is kept as it is.",
                request.query,
                model.name,
                limit,
            )
        return part


def _instruction(request: RewriteRequest) -> str:
    """An English prompt draws a model into English."""
    foreign = language(request.document) not in ("en", None)
    return request.strategy.prompt + foreign * " Write in the language of the text."


def _context(request: RewriteRequest, document: str) -> str:
    text = f'This text should answer the search query "{request.query}":\n\n{document.strip()}\n\n'
    return f"{text}{_FACTS}{request.facts}\n\n" if request.facts else text


def rewriter_settings(spec: Any) -> AnyRewriterSettings:
    """Turn a rewriter's name or a mapping into checked settings, without opening it."""
    if hasattr(spec, "rewrite") or callable(spec):
        raise ConfigError("Your own rewriter is an object with a `name` and `rewrite(requests)`.")
    if isinstance(spec, str | os.PathLike):
        spec = {"model": os.fspath(spec)}
    model = spec.get("model") if isinstance(spec, Mapping) else getattr(spec, "model", None)
    if model == "editor":
        return EditorSettings.parse(spec, "editor settings")
    return cast(AnyRewriterSettings, parse_model(spec, RewriterSettings, "rewriter settings"))


RewriterField = Annotated[AnyRewriterSettings, BeforeValidator(rewriter_settings)]


def open_rewriter(spec: RewriterSpec, cache: CallCache, account: Account | None = None) -> Rewriter:
    """Return the rewriter that `spec` names. Its paid calls are charged to `account`."""
    if isinstance(spec, Rewriter):
        check_methods(spec, "rewrite")
        return spec
    settings = rewriter_settings(spec)
    if isinstance(settings, EditorSettings):
        return Editor(settings, cache)
    if isinstance(settings, PluginSettings):
        offers = {"cache": cache, "account": account or Account()}
        return cast(Rewriter, settings.open("rewrite", RewriterSettings, **offers))
    return LMRewriter(ModelClient(open_model(settings), cache, account), settings)
