"""What every language-model back end offers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from geo_env.models.ledger import Account


@dataclass(frozen=True, kw_only=True)
class Request:
    """One chat turn. The user's message is `prefix` followed by `prompt`.

    `prefix` is the part that neighbouring requests share, which a back end may compute once.
    """

    system: str
    prefix: str = ""
    prompt: str
    n: int = 1
    max_tokens: int
    temperature: float
    seed: int

    @property
    def text(self) -> str:
        """The system message and the user's message as one string."""
        return f"{self.system}\n{self.prefix}{self.prompt}"

    @property
    def messages(self) -> list[dict[str, str]]:
        """The request as a list of chat messages."""
        return [
            {"role": "system", "content": self.system},
            {"role": "user", "content": self.prefix + self.prompt},
        ]


@dataclass(frozen=True)
class Reply:
    """One text that a language model wrote."""

    text: str
    cut_off: bool
    """Whether the reply ran into the token limit."""
    filtered: bool = False
    """Whether the provider refused the prompt, or withheld the text."""


@dataclass(frozen=True)
class Completion:
    """A model's replies to one request, and what they cost."""

    replies: tuple[Reply, ...]
    """Exactly as many replies as the request's `n` asked for."""
    prompt_tokens: int
    reply_tokens: int
    calls: int = 1
    """The number of calls that it took, which is above 1 if a server had to be asked again."""

    @property
    def tokens(self) -> int:
        """The number of tokens in the prompt and the replies together."""
        return self.prompt_tokens + self.reply_tokens


class LanguageModel(Protocol):
    """The interface of a back end, which runs a model in process or on a server."""

    @property
    def name(self) -> str:
        """The model's name, as reports and messages show it."""

    @property
    def identity(self) -> str:
        """Everything about the model that affects a reply, for cache keys."""

    @property
    def context_length(self) -> int:
        """The most tokens that prompt and reply may have together."""

    def count_tokens(self, text: str) -> int:
        """Return the number of tokens in a text, or on a server an estimate of it."""

    def complete(
        self, requests: Sequence[Request], account: Account
    ) -> Iterator[tuple[int, Completion]]:
        """Yield each request's position and completion as it finishes, in any order.

        Every call is charged to `account`, within its limits. A failure raises ModelError.
        """
