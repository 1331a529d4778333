"""What has been paid for, and the limits on it."""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from geo_env.copying import Recipe, Shared
from geo_env.errors import SpendingLimitError
from geo_env.models.journal import Journal

_KEY = "paid"


class Cost(NamedTuple):
    calls: int = 0
    tokens: int = 0


class Ledger(Shared):
    """Counts the calls and tokens that are paid for, and holds them to limits.

    A call starts only if the most that it can cost fits the limits. Threads may share a ledger.

    With an open journal, it counts what earlier attempts at the same run paid. Its calls also count
    in the ledger that it is `within`, as an entrant's do in that of its benchmark.
    """

    def __init__(
        self,
        max_calls: int | None = None,
        max_tokens: int | None = None,
        within: "Ledger | None" = None,
    ) -> None:
        self.journal, self._within = Journal(), within
        self._max_calls, self._max_tokens = max_calls or math.inf, max_tokens or math.inf
        self._paid: dict[str, Cost] = {}
        self._under_way: list[int] = []
        self._changed = threading.Condition()

    def __reduce__(self) -> Recipe:
        """Each copy could spend all that is left, so one that would have limits gets nothing."""
        return _Closed if self._has_limits() else Ledger, (), {"_paid": dict(self._paid)}

    def restore(self) -> None:
        """Read from the journal what earlier attempts at this run paid."""
        self._paid = {name: Cost(*cost) for name, cost in (self.journal.get(_KEY) or {}).items()}

    def paid(self, account: str) -> Cost:
        """Return the calls and tokens that an account has paid for."""
        return self._paid.get(account, Cost())

    def spend(self, account: str, tokens: int) -> None:
        """Count one call and its tokens against an account."""
        with self._changed:
            before = self.paid(account)
            self._paid[account] = Cost(before.calls + 1, before.tokens + tokens)
            self.journal.put(_KEY, self._paid)
        if self._within:
            self._within.spend(account, tokens)

    @contextmanager
    def holding(self, most_tokens: int) -> Iterator[None]:
        """Reserve one call's cost during a `with` block, or raise `SpendingLimitError`.

        It waits if the calls under way may yet leave enough over.
        """
        with self._changed:
            while not self._fits(1 + len(self._under_way), most_tokens + sum(self._under_way)):
                if not self._under_way:
                    self._refuse(most_tokens)
                self._changed.wait()
            self._under_way.append(most_tokens)
        try:
            with self._within.holding(most_tokens) if self._within else nullcontext():
                yield
        finally:
            with self._changed:
                self._under_way.remove(most_tokens)
                self._changed.notify_all()

    @contextmanager
    def holding_batch(self, most_tokens: Sequence[int]) -> Iterator[int]:
        """Reserve the cost of a batch of calls, and yield how many of them may be made."""
        count, outer = self.affordable(most_tokens), self._within
        with outer.holding_batch(most_tokens[:count]) if outer else nullcontext(count) as count:
            yield count

    def affordable(self, most_tokens: Iterable[int]) -> int:
        """Return how many of these calls, from the first on, may be made together.

        If not even the first fits the limits, it raises `SpendingLimitError`.
        """
        count = total = 0
        for tokens in most_tokens:
            if not self._fits(count + 1, total + tokens):
                return count or self._refuse(tokens)
            count, total = count + 1, total + tokens
        return count

    def _has_limits(self) -> bool:
        own = min(self._max_calls, self._max_tokens) < math.inf
        return own or bool(self._within and self._within._has_limits())

    def _total(self) -> Cost:
        return Cost(*map(sum, zip(*self._paid.values(), strict=True)))

    def _fits(self, calls: int, tokens: int) -> bool:
        paid = self._total()
        return paid.calls + calls <= self._max_calls and paid.tokens + tokens <= self._max_tokens

    def _refuse(self, most_tokens: int) -> NoReturn:
        paid = self._total()
        if paid.calls >= self._max_calls:
            raise SpendingLimitError(f"{paid.calls} calls are paid for. Raise max_paid_calls.")
        raise SpendingLimitError(
            f"{paid.tokens} of {self._max_tokens} tokens are paid for, and the next call could "
            f"take {most_tokens}. Raise max_paid_tokens."
        )


class _Closed(Ledger):
    """What a pickle makes of a ledger with limits."""

    def _has_limits(self) -> bool:
        return True

    def _fits(self, calls: int, tokens: int) -> bool:
        return False

    def _refuse(self, most_tokens: int) -> NoReturn:
        raise SpendingLimitError(
            "A copy from a pickle cannot share max_paid_calls or max_paid_tokens with its "
            "original, so it makes only calls that are cached. Use copy.deepcopy, which shares "
            "them, or set no limits."
        )


@dataclass(frozen=True)
class Account:
    """One user of a ledger, such as the engine. By default it has no limits."""

    name: str = ""
    ledger: Ledger = field(default_factory=Ledger)

    def spend(self, tokens: int) -> None:
        """Count one call that has been made, and its tokens."""
        self.ledger.spend(self.name, tokens)

    def charge(self, tokens: int = 0) -> None:
        """Count a call of your own model before you make it, or raise `SpendingLimitError`."""
        with self.ledger.holding(tokens):
            self.spend(tokens)
