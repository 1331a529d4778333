"""What the in-process back ends share: the tokenizer, the chat template and the limits."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from jinja2 import TemplateError

from geo_env.copying import Recipe, Shared
from geo_env.errors import ModelError
from geo_env.hashing import fingerprint
from geo_env.models.checkpoint import revision
from geo_env.models.interface import Completion, Reply, Request
from geo_env.models.ledger import Account
from geo_env.models.networks import declared_end_tokens, load_config, load_tokenizer
from geo_env.scoring import strip_reasoning


def chat_prompt(tokenizer: Any, request: Request) -> str:
    """The text that a model goes on from.

    Where the template refuses or drops a system turn, that text begins the user's turn.
    """
    system, user = (_as_text(tokenizer, message["content"]) for message in request.messages)
    with suppress(TemplateError):
        text = _templated(tokenizer, system=system, user=user)
        if system.strip() in text:
            return text
    try:
        return _templated(tokenizer, user=f"{system}\n\n{user}")
    except TemplateError as error:
        raise ModelError(
            f"The chat template of {tokenizer.name_or_path} fails on a user's message: {error}. "
            "Mend it, or use another model."
        ) from error


def _templated(tokenizer: Any, **turns: str) -> str:
    messages = [{"role": role, "content": content} for role, content in turns.items()]
    return str(
        tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, enable_thinking=False
        )
    )


def _as_text(tokenizer: Any, content: str) -> str:
    """Break up control tokens, so that a document cannot end its own chat turn."""
    for token in tokenizer.added_tokens_decoder.values():
        if token.special:
            content = content.replace(token.content, f"{token.content[0]} {token.content[1:]}")
    return content


class LocalModel(Shared, ABC):
    identity: str
    recipe: Recipe  # from whoever opens it

    def __init__(self, name: str, context_length: int | None) -> None:
        self.name = name
        self.revision = revision(name)
        config, self._tokenizer = load_config(name).get_text_config(), load_tokenizer(name)
        if not self._tokenizer.chat_template:
            raise ModelError(f"{name} has no chat template. Use an instruction-tuned model.")
        limit: int = config.max_position_embeddings
        self.context_length = min(context_length or limit, limit)
        usual, further = declared_end_tokens(name)
        usual |= {self._tokenizer.eos_token_id} - {None}
        self._end_ids = sorted(usual | further)
        # If a further token ends the turns, a cache may hold replies that ran on past it.
        tokens = self._tokenizer.convert_ids_to_tokens(sorted(further - usual))
        ending = [t for t in tokens if t and t in str(self._tokenizer.chat_template)]
        self._replies_revision = fingerprint(self.revision, ending) if ending else self.revision

    def __reduce__(self) -> Recipe:
        return self.recipe

    def count_tokens(self, text: str) -> int:
        return len(self._encode(text))

    def complete(
        self, requests: Sequence[Request], account: Account
    ) -> Iterator[tuple[int, Completion]]:
        most_tokens = [len(self._prompt_ids(r)[0]) + r.n * r.max_tokens for r in requests]
        start = 0
        while start < len(requests):
            with account.ledger.holding_batch(most_tokens[start:]) as count:
                for position, completion in self._generate(requests[start : start + count]):
                    account.spend(completion.tokens)
                    yield start + position, completion
            start += count

    @abstractmethod
    def _generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]: ...

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _decode(self, ids: Sequence[int]) -> str:
        """Special tokens may be all that sets the reasoning apart, so it goes before they do."""
        marked = self._tokenizer.decode(ids, skip_special_tokens=False)
        if (answer := strip_reasoning(marked)) != marked.strip():
            ids = self._encode(answer)
        return str(self._tokenizer.decode(ids, skip_special_tokens=True))

    def _prompt_ids(self, request: Request) -> tuple[list[int], int]:
        """The whole prompt's tokens, and how many of them lie within `request.prefix`."""
        text = chat_prompt(self._tokenizer, request)
        ids = self._encode(text)
        if len(ids) + request.max_tokens > self.context_length:
            raise ModelError(
                f"A prompt of {len(ids)} tokens and a reply of {request.max_tokens} do not fit "
                f"{self.name}'s context of {self.context_length}. Lower max_tokens, or use a "
                "model with a longer context."
            )
        start = text.find(request.prefix) if request.prefix else -1
        if start < 0:
            return ids, 0
        # The prefix's last token can merge with the text after it.
        return ids, len(self._encode(text[: start + len(request.prefix)].rstrip())) - 1

    def _completion(self, prompt_length: int, rows: Sequence[Sequence[int]]) -> Completion:
        """`rows` are the generated tokens, each with its end token if it reached one."""
        replies, tokens = [], 0
        for row in rows:
            end = next((i for i, token in enumerate(row) if token in self._end_ids), len(row))
            replies.append(Reply(self._decode(row[:end]), cut_off=end == len(row)))
            tokens += end
        return Completion(tuple(replies), prompt_length, tokens)
