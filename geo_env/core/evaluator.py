"""The evaluation core: every rewrite and every engine call goes through here."""

import logging
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import get_args

from geo_env.core.competition import contest
from geo_env.core.draws import Draws
from geo_env.core.features import TaskFeatures
from geo_env.core.filtering import refused
from geo_env.core.interface import Outcome, Purpose, all_pairs
from geo_env.core.overlap import Overlap
from geo_env.core.retrieval import Retriever
from geo_env.core.rewrites import apply_strategies, changed_among, text_of, with_gains
from geo_env.core.state import Evaluation, State
from geo_env.engines import Answer, Engine, GenerativeEngine
from geo_env.engines.interface import answers_of, as_answer
from geo_env.errors import BudgetExceededError, ConfigError
from geo_env.fidelity import FidelityChecker
from geo_env.models.server_pool import Served
from geo_env.rewriting import Editor, LMRewriter, Rewriter
from geo_env.scoring import Metric, Uncited
from geo_env.strategies import Strategy
from geo_env.tasks import Task

log = logging.getLogger(__name__)


@dataclass
class Tally:
    """Counts of the work that an evaluator has done, whether or not the cache answered it."""

    engine_calls: int = 0
    """The number of engine calls that count against the budget."""
    unbudgeted_calls: int = 0
    trimmed_calls: int = 0
    answers: int = 0
    uncited_answers: int = 0
    cut_off_answers: int = 0
    empty_answers: int = 0
    rewrites: int = 0
    failed_rewrites: dict[str, int] = field(default_factory=dict)
    filtered_tasks: list[str] = field(default_factory=list)
    """The ids of the tasks for which a content filter refused an engine's prompt."""


class Evaluator:
    """Makes rewrites and engine calls in batches, and keeps their seeds and their budget.

    An engine call's seed comes from the run's seed, the task, the purpose and a draw number, which
    advances each time the same text is measured. So rival texts share their random numbers, a
    second look at a text is fresh, and a repeated run is wholly cached. A call that fails changes
    no draw and no count.
    """

    def __init__(
        self,
        engine: Engine,
        rewriter: Rewriter | None = None,
        features: TaskFeatures | None = None,
        *,
        samples: int | None = None,
        metric: Metric = "overall",
        uncited: Uncited = "zero",
        budget: int | None = None,
        checker: FidelityChecker | None = None,
        competition: int = 0,
        retriever: Retriever | None = None,
    ) -> None:
        self.engine, self._rewriter, self._features = engine, rewriter, features
        self.samples: int = samples or getattr(engine, "default_samples", None) or 5
        self.metric, self.uncited = metric, uncited
        self.budget, self.checker, self.competition = budget, checker, competition
        self.retriever, self.tally = retriever, Tally()
        self._budgeted, self._past_filters = True, False
        self.restart(secrets.randbits(31))

    def restart(self, seed: int) -> None:
        """Start all random draws afresh from a seed, while the tally and the budget go on."""
        self._seed = int(seed)
        self._draws: Counter[str] = Counter()
        self._visits: Counter[str] = Counter()

    @property
    def rewriter(self) -> Rewriter:
        """The rewriter that applies strategies. Without one, this raises `ConfigError`."""
        if self._rewriter is None:
            raise ConfigError("This evaluator applies no strategies. Give it a rewriter.")
        return self._rewriter

    @rewriter.setter
    def rewriter(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter

    @property
    def features(self) -> TaskFeatures:
        """The function that computes a task's features. Without one, this raises `ConfigError`."""
        if self._features is None:
            raise ConfigError("This evaluator computes no features. Pass with_features=False.")
        return self._features

    @property
    def calls_left(self) -> float:
        """The number of engine calls that the budget still allows, which may be infinite."""
        limited = self.budget is not None and self._budgeted
        return (self.budget or 0) - self.tally.engine_calls if limited else float("inf")

    @contextmanager
    def outside_budget(self) -> Iterator[None]:
        """Exempt the engine calls in a `with` block from the budget.

        This is meant for calls that watch an agent, and that it never learns from.
        """
        budgeted, self._budgeted = self._budgeted, False
        try:
            yield
        finally:
            self._budgeted = budgeted

    @contextmanager
    def past_filters(self) -> Iterator[None]:
        """Let the caller deal with content filters itself, within a `with` block.

        A state that the engine's filter refuses then comes back `filtered`, with NaN for its share
        and gain. Outside the block it raises `FilteredError`, so that nobody mistakes it for a
        score.
        """
        before, self._past_filters = self._past_filters, True
        try:
            yield
        finally:
            self._past_filters = before

    def untouched(self, task: Task) -> State:
        """Return the state of a task's original document, without measuring it."""
        page = self._rewriter.page(task) if isinstance(self._rewriter, Editor) else None
        return State(task=task, text=task.document, page=page)

    def start(self, tasks: Sequence[Task], with_features: bool = True) -> list[State]:
        """Return the first state of an episode on each task, with its baseline measured.

        Features take longer than a fast server's answer, and an agent that reads text needs none.
        """
        states = self.measure(self._unstarted(tasks, with_features), "baseline")
        self._count_visits(states)
        return [replace(state, baseline=state.share) for state in states]

    def evaluate(
        self, pairs: Sequence[tuple[State, Strategy]], purpose: Purpose = "selection"
    ) -> list[Outcome]:
        """Apply each strategy to its state, and measure the change of share (Eq. 4).

        A rewrite that fails, or changes nothing, gains exactly 0 and costs no engine call. Any
        penalty for an unfaithful one is taken from its gain.
        """
        unmeasured = list({id(s): s for s, _ in pairs if s.evaluation is None}.values())
        self._require(len(unmeasured) + len(pairs))
        if (overlap := self._overlap()) and not any(state.filtered for state in unmeasured):
            draws = self._drawing(purpose)
            outcomes, measured = overlap.evaluate(pairs, unmeasured, draws)
            self._settle(draws, measured)
        else:
            outcomes = self._rewrite(pairs)
            changed = [outcomes[i].state for i in changed_among(pairs, outcomes)]
            measured = self.measure([*unmeasured, *changed], purpose)
        self._count_rewrites(outcomes)
        return with_gains(pairs, outcomes, unmeasured, measured)

    def try_all(
        self, tasks: Sequence[Task], strategies: Sequence[Strategy], with_features: bool = False
    ) -> tuple[list[State], list[Outcome]]:
        """Start each task, and evaluate every strategy on each one that is not filtered.

        On servers, a task's rewrites do not wait for the other tasks' baselines.
        """
        overlap, most_calls = self._overlap(), len(tasks) * (1 + len(strategies))
        if not overlap or most_calls > self.calls_left or len({t.id for t in tasks}) < len(tasks):
            starts = self.start(tasks, with_features)
            return starts, self.evaluate(all_pairs(starts, strategies))
        first, later = self._drawing("baseline"), self._drawing("selection")
        states = self._unstarted(tasks, with_features)
        starts, outcomes, measured = overlap.try_all(states, strategies, first, later)
        self._settle(first, starts)
        self._count_visits(starts)
        self._settle(later, measured)
        self._count_rewrites(outcomes)
        return starts, with_gains(all_pairs(starts, strategies), outcomes, [], measured)

    def rewrite(self, pairs: Sequence[tuple[State, Strategy]]) -> list[Outcome]:
        """Apply each strategy without asking the engine, so the outcomes have no gain yet."""
        outcomes = self._rewrite(pairs)
        self._count_rewrites(outcomes)
        return outcomes

    def measure(self, states: Sequence[State], purpose: Purpose = "selection") -> list[State]:
        """Return each state with its share, measured on answers that were not seen before."""
        if any(state.filtered for state in states):
            rest = iter(self.measure([state for state in states if not state.filtered], purpose))
            return [state if state.filtered else next(rest) for state in states]
        self._require(len(states))
        draws = self._drawing(purpose)
        if self.retriever:
            measured = self._retrieved_and_answered(states, self.retriever, draws)
        else:
            measured = self._answered(states, draws)
        self._settle(draws, measured)
        return measured

    def measure_together(
        self, owners: Sequence[State], purpose: Purpose = "selection"
    ) -> list[State]:
        """Measure the states of all a task's sources, in their order, by one engine call."""
        task = replace(owners[0].task, sources=tuple(map(text_of, owners)))
        (first,) = self.measure([replace(owners[0], task=task)], purpose)
        answers = first.evaluation.answers if first.evaluation else ()
        return [self._scored(state, answers) for state in owners]

    def spend(self, calls: int) -> None:
        """Count so many engine calls, or raise `BudgetExceededError` if they do not fit."""
        self._require(calls)
        if self._budgeted:
            self.tally.engine_calls += calls
        else:
            self.tally.unbudgeted_calls += calls

    def _rewrite(self, pairs: Sequence[tuple[State, Strategy]]) -> list[Outcome]:
        return apply_strategies(self.rewriter, pairs, self._seed, self.checker)

    def _answered(self, states: Sequence[State], draws: Draws) -> list[State]:
        replies = answers_of(self.engine, list(map(draws.request, states)))
        return [self._scored(state, r) for state, r in zip(states, replies, strict=True)]

    def _retrieved_and_answered(
        self, states: Sequence[State], retriever: Retriever, draws: Draws
    ) -> list[State]:
        found = [retriever.retrieve(state.task, text_of(state)) for state in states]
        met = [replace(s, task=task) for s, (_, task) in zip(states, found, strict=True) if task]
        answered, measured = iter(self._answered(met, draws)), []
        unread = Evaluation((), dict.fromkeys(get_args(Metric), (0.0,)), 0)
        for state, (rank, task) in zip(states, found, strict=True):
            if evaluation := next(answered).evaluation if task else unread:
                share = evaluation.share(self.metric)
                measured.append(
                    replace(state, evaluation=replace(evaluation, rank=rank), share=share)
                )
            else:
                measured.append(state.as_filtered())
        return measured

    def _unstarted(self, tasks: Sequence[Task], with_features: bool) -> list[State]:
        if self.competition:
            self._require(len(tasks))
            tasks = contest(tasks, self.competition, self.rewriter, self._seed)
        visits: Counter[str] = Counter()
        states = []
        for task in tasks:
            visit = self._visits[task.id] + visits[task.id]
            visits[task.id] += 1
            state = replace(self.untouched(task), visit=visit)
            states.append(replace(state, features=self.features(task)) if with_features else state)
        return states

    def _overlap(self) -> Overlap | None:
        rewriter, engine = self._rewriter, self.engine
        # A subclass may rewrite or answer in a way of its own.
        if type(rewriter) is not LMRewriter or type(engine) is not GenerativeEngine:
            return None
        if self.retriever:
            return None
        served = isinstance(rewriter.model, Served) and isinstance(engine.model, Served)
        return Overlap(rewriter, engine, self._seed, self.checker, self._scored) if served else None

    def _drawing(self, purpose: Purpose) -> Draws:
        return Draws(self._draws, self._seed, purpose, self.samples)

    def _scored(self, state: State, replies: Sequence[Answer | str]) -> State:
        task, n = state.task, len(state.task.sources)
        answers = [a for reply in replies if not (a := as_answer(reply, n)).filtered]
        if not answers:
            return state.as_filtered()
        scores = [answer.impressions.among(n, self.uncited) for answer in answers]
        samples = {
            metric: tuple(getattr(score, metric)[task.target] for score in scores)
            for metric in get_args(Metric)
        }
        evaluation = Evaluation(tuple(answers), samples, sum(not score.cited for score in scores))
        return replace(state, evaluation=evaluation, share=evaluation.share(self.metric))

    def _require(self, calls: int) -> None:
        if calls > self.calls_left:
            raise BudgetExceededError(
                f"This needs up to {calls} engine calls, and {self.calls_left} of the budget of "
                f"{self.budget} are left. Raise the budget."
            )

    def _count_visits(self, starts: Sequence[State]) -> None:
        self._visits.update(state.task.id for state in starts if not state.filtered)

    def _settle(self, draws: Draws, measured: Sequence[State]) -> None:
        tally = self.tally
        draws.settle(measured)
        self.spend(len(measured))
        for evaluation in (s.evaluation for s in measured if s.evaluation and s.evaluation.answers):
            tally.trimmed_calls += evaluation.trimmed
            tally.answers += len(evaluation.answers)
            tally.uncited_answers += evaluation.uncited
            tally.cut_off_answers += sum(answer.cut_off for answer in evaluation.answers)
            tally.empty_answers += max(0, self.samples - len(evaluation.answers))
        filtered = [state.task for state in measured if state.filtered]
        for task in filtered:
            if task.id not in tally.filtered_tasks:
                tally.filtered_tasks.append(task.id)
                log.warning("The engine's content filter refused a prompt of task %r.", task.id)
        if filtered and not self._past_filters:
            raise refused(filtered[0].query)

    def _count_rewrites(self, outcomes: Sequence[Outcome]) -> None:
        self.tally.rewrites += len(outcomes)
        failed = self.tally.failed_rewrites
        for outcome in outcomes:
            if outcome.failure:
                failed[outcome.failure] = failed.get(outcome.failure, 0) + 1
