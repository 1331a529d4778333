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
    """The result of one engine call: its answers, and the target's share of each."""

    answers: tuple[Answer, ...]
    samples: dict[str, tuple[float, ...]]
    uncited: int
    rank: int | None = None
    """The target's rank, if there is a retriever. The answers then cite sources by their ranks."""

    def share(self, metric: str) -> float:
        """Return the target's mean share of the answers under a metric."""
        return fmean(self.samples[metric])

    @property
    def trimmed(self) -> bool:
        """Whether the sources were shortened to fit the model's context."""
        return any(answer.trimmed for answer in self.answers)


@dataclass(frozen=True, kw_only=True)
class State:
    """A point in an episode. States never change, so any of them can be branched from."""

    task: Task
    text: str | None
    """The current document, or `None` where its text is not known, as in the simulator."""
    features: NDArray[np.float32] = field(
        default_factory=lambda: np.zeros(0, np.float32), compare=False, repr=False
    )
    applied: tuple[Strategy, ...] = ()
    baseline: float = 0.0
    """The share of the original document."""
    share: float = 0.0
    """The latest share that was measured."""
    evaluation: Evaluation | None = field(default=None, repr=False)
    """The engine call on `text`, or `None` while a rewrite awaits measuring."""
    visit: int = 0
    """The number of earlier episodes on this task since the draws restarted. It seeds rewrites."""
    fidelity: Fidelity | None = field(default=None, repr=False)
    """What the fidelity check found in the latest rewrite, even if that was rejected."""
    penalty: float = 0.0
    """The sum of the penalties for unfaithful rewrites so far."""
    page: Page | None = None
    """The edits that have been made and that are still open, where the text changes by edits."""
    filtered: bool = False
    """Whether the engine's content filter refused the prompt, in which case the share is NaN."""

    @property
    def steps(self) -> tuple[str, ...]:
        """The names of the strategies that were applied, or else of the edits."""
        if self.page and not self.applied:
            return tuple(map(self.page.name, self.page.edits))
        return tuple(strategy.name for strategy in self.applied)

    @property
    def wording(self) -> object:
        """A value that is equal for states with the same text, even if the text is not known."""
        return self.page if self.text is None else self.text

    def edited(self, slot: int | None) -> "State":
        """Return the state after the edit in a slot of its page, without measuring it."""
        if slot is None or not self.page:
            return self
        page = self.page.after(slot)
        return replace(self, page=page, text=page.text, evaluation=None)

    def as_filtered(self) -> "State":
        """Return this state without a share, as a content filter leaves it."""
        return replace(self, filtered=True, share=math.nan, evaluation=None)

    @property
    def gain(self) -> float:
        """The latest share minus the baseline."""
        return self.share - self.baseline

    def beginning(self) -> "State":
        """Return the state in which this state's episode began."""
        text, page = self.task.document or None, self.page and Page(self.page.slots)
        return replace(self, text=text, page=page, applied=(), share=self.baseline)

    def __deepcopy__(self, memo: object) -> "State":
        """Vector environments deep-copy every info, which would take longer than the step."""
        return self
