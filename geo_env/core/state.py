import math
from dataclasses import dataclass, field, replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from geo_env.engines import Answer
from geo_env.fidelity import Fidelity
from geo_env.rewriting import Page
from geo_env.strategies import Strategy
from geo_env.tasks import Task


@dataclass(frozen=True)
class Evaluation:
    """One engine call: its answers, and the target's share of each under every metric."""

    answers: tuple[Answer, ...]
    samples: dict[str, tuple[float, ...]]
    uncited: int
    # With a retriever, the answers cite the sources by their ranks, and this is the target's.
    rank: int | None = None

    def share(self, metric: str) -> float:
        return fmean(self.samples[metric])

    @property
    def trimmed(self) -> bool:
        return any(answer.trimmed for answer in self.answers)


@dataclass(frozen=True, kw_only=True)
class State:
    """A point in an episode. States never change, so any of them can be branched from."""

    task: Task
    text: str | None  # None where no rewriter is at work
    features: NDArray[np.float32] = field(
        default_factory=lambda: np.zeros(0, np.float32), compare=False, repr=False
    )
    applied: tuple[Strategy, ...] = ()
    # The original's share, and the latest one measured.
    baseline: float = 0.0
    share: float = 0.0
    # Of `text`. None while a rewrite awaits measuring.
    evaluation: Evaluation | None = field(default=None, repr=False)
    # Earlier episodes on this task since the draws restarted. It seeds the rewrites.
    visit: int = 0
    # Where fidelity is checked: that of the latest rewrite, even a rejected one, and all fines.
    fidelity: Fidelity | None = field(default=None, repr=False)
    penalty: float = 0.0
    # Where the text changes by edits: those made so far, and those that are open.
    page: Page | None = None
    # The engine's content filter refused this task's prompt, so the share is NaN.
    filtered: bool = False

    @property
    def steps(self) -> tuple[str, ...]:
        """The names of the strategies that were applied, or else of the edits."""
        if self.page and not self.applied:
            return tuple(map(self.page.name, self.page.edits))
        return tuple(strategy.name for strategy in self.applied)

    @property
    def wording(self) -> object:
        """Equal for states whose text is the same, even where it is not known."""
        return self.page if self.text is None else self.text

    def edited(self, slot: int | None) -> "State":
        """After that edit of its page, yet to be measured."""
        if slot is None or not self.page:
            return self
        page = self.page.after(slot)
        return replace(self, page=page, text=page.text, evaluation=None)

    def as_filtered(self) -> "State":
        """Return this state without a share, as a content filter leaves it."""
        return replace(self, filtered=True, share=math.nan, evaluation=None)

    @property
    def gain(self) -> float:
        return self.share - self.baseline

    def beginning(self) -> "State":
        """Where its episode began."""
        text, page = self.task.document or None, self.page and Page(self.page.slots)
        return replace(self, text=text, page=page, applied=(), share=self.baseline)

    def __deepcopy__(self, memo: object) -> "State":
        """Vector environments deep-copy every info, which would take longer than the step."""
        return self
