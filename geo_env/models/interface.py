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
        return f"{self.system}\n{self.prefix}{self.prompt}"

    @property
    def messages(self) -> list[dict[str, str]]:
        return [
            {"role": "system", "content": self.system},
            {"role": "user", "content": self.prefix + self.prompt},
        ]


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool  # it ran into the token limit
    filtered: bool = False  # the provider refused the prompt, or withheld the text


@dataclass(frozen=True)
class Completion:
    replies: tuple[Reply, ...]  # exactly `n`
    prompt_tokens: int
    reply_tokens: int
    calls: int = 1  # more where a server had to be asked again

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.reply_tokens


class LanguageModel(Protocol):
    @property
    def name(self) -> str:
        """For people."""

    @property
    def identity(self) -> str:
        """Everything about the model that affects a reply, for cache keys."""

    @property
    def context_length(self) -> int:
        """The most tokens that prompt and reply may have together."""

    def count_tokens(self, text: str) -> int: ...

    def complete(
        self, requests: Sequence[Request], account: Account
    ) -> Iterator[tuple[int, Completion]]:
        """Yield each request's position and completion as it finishes, in any order.

        Every call is charged to `account`, within its limits. A failure raises ModelError.
        """
