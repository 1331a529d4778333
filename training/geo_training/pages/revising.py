"""Rewrite every passage as the planner says, and drop the rewrites that cannot be published."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from geo_env import State, Strategy
from geo_env.fidelity import FidelityChecker
from geo_env.hashing import derive_seed
from geo_env.rewriting import Rewrite, Rewriter, RewriteRequest
from geo_env.surrogate import predict_shares
from geo_training.config import OptimizeConfig
from geo_training.pages.adviser import Adviser
from geo_training.pages.markup import markup_problems, restore_links
from geo_training.pages.result import Attempt

_FAILURES = {
    "empty": "the rewriter's reply was empty",
    "cut_off": "the rewriter's reply was cut off",
    "not_a_document": "the rewriter's reply was not a rewrite",
}


@dataclass
class Draft:
    """One passage on its way."""

    state: State
    facts: str  # those that the rewriter is shown
    known: str  # all that it may say beyond the passage
    attempts: list[Attempt] = field(default_factory=list)
    tried: list[Strategy] = field(default_factory=list)
    predicted_gain: float = 0.0

    @property
    def text(self) -> str:
        return self.state.text or ""


class Reviser:
    def __init__(
        self, adviser: Adviser, rewriter: Rewriter, checker: FidelityChecker, config: OptimizeConfig
    ) -> None:
        self._adviser, self._rewriter = adviser, rewriter
        self._checker, self._config = checker, config

    def revise(self, drafts: Sequence[Draft]) -> None:
        """In rounds, so that a server gets the passages together."""
        for _ in range(self._config.max_attempts):
            moves = [(draft, strategy) for draft in drafts if (strategy := self._next(draft))]
            if not moves:
                return
            rewrites = self._rewriter.rewrite([self._request(*move) for move in moves])
            for (draft, strategy), rewrite in zip(moves, rewrites, strict=True):
                self._consider(draft, strategy, rewrite)
            drafts = [draft for draft, _ in moves]

    def _next(self, draft: Draft) -> Strategy | None:
        if len(draft.state.applied) >= self._config.max_rewrites:
            return None
        untried = (s for s in self._adviser.pool if s not in draft.tried)
        pool = [strategy for strategy in untried if draft.facts or not strategy.invents_facts]
        # The critic has seen no rewrite with supplied facts, and so cannot know their worth.
        first = [] if draft.state.applied else [s for s in pool if s.invents_facts]
        choose = self._adviser.planner.choose
        choices = (choose([draft.state], each)[0] for each in (first, pool) if each)
        return next(filter(None, choices), None)

    def _request(self, draft: Draft, strategy: Strategy) -> RewriteRequest:
        seed = derive_seed(self._config.seed, draft.text, strategy.id)
        return RewriteRequest(draft.state.task.query, draft.text, strategy, seed, draft.facts)

    def _consider(self, draft: Draft, strategy: Strategy, rewrite: Rewrite) -> None:
        original, state = draft.state.task.document, draft.state
        text, kept = restore_links(original, rewrite.text.strip()), False
        if rewrite.failure:
            text, problems = "", [_FAILURES.get(rewrite.failure, rewrite.failure)]
        elif text.split() in (draft.text.split(), original.split()):
            text, problems = "", ["the rewriter changed nothing"]
        elif not (problems := markup_problems(original, text)):
            fidelity = self._checker.check(original, text, draft.known)
            problems, kept = fidelity.problems, fidelity.faithful or self._config.keep_unfaithful
        draft.tried.append(strategy)
        draft.attempts.append(Attempt(strategy.name, kept, problems, text))
        if kept:
            # No engine is at hand, so the next share is the simulator's.
            critic = self._adviser.planner.critic
            draft.predicted_gain += float(critic.predict([state], [strategy])[0, 0])
            share = float(predict_shares(critic, [state], [strategy])[0, 0])
            draft.state = replace(state, text=text, applied=(*state.applied, strategy), share=share)
