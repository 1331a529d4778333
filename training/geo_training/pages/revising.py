"""Rewrite every passage as the planner says, and drop the rewrites that cannot be published."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from geo_env import State, Strategy
from geo_env.fidelity import FidelityChecker
from geo_env.hashing import derive_seed
from geo_env.rewriting import Rewrite, Rewriter, RewriteRequest
from geo_env.rewriting.interface import rewrites_of
from geo_env.surrogate import predict_shares
from geo_training.config import OptimizeConfig
from geo_training.pages.adviser import Adviser
from geo_training.pages.markup import markup_problems, restore_links
from geo_training.pages.result import Attempt

_FAILURES = {
    "empty": "the rewriter's reply was empty",
    "cut_off": "the rewriter's reply was cut off",
    "not_a_document": "the rewriter's reply was not a rewrite",
    "filtered": "the rewriter's content filter refused the passage",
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
        self._aims: Counter[str] = Counter()

    def revise(self, drafts: Sequence[Draft]) -> None:
        """In rounds, so that a server gets the passages together."""
        for _ in range(self._config.max_attempts):
            moves = [(draft, strategy) for draft in drafts if (strategy := self._next(draft))]
            if not moves:
                return
            rewrites = rewrites_of(self._rewriter, [self._request(*move) for move in moves])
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
        # An archive is mostly variants of one aim, which must not take up all attempts.
        spent = {_aim(strategy) for strategy in draft.tried}
        spent |= {aim for aim, count in self._aims.items() if count > 1 + self._aims.total() / 3}
        fresh = [strategy for strategy in pool if _aim(strategy) not in spent]
        choose = self._adviser.planner.choose
        choices = (choose([draft.state], each)[0] for each in (fresh, pool) if each)
        if chosen := first[0] if first else next(filter(None, choices), None):
            self._aims[_aim(chosen)] += 1
        return chosen

    def _request(self, draft: Draft, strategy: Strategy) -> RewriteRequest:
        seed = derive_seed(self._config.seed, draft.text, strategy.id)
        genotype, own = strategy.genotype, strategy.genotype.constraints
        bound = own.model_copy(update={"rules": (*own.rules, *self._config.house_rules)})
        genotype = genotype.model_copy(update={"constraints": bound})
        strategy = strategy.model_copy(update={"genotype": genotype})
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


def _aim(strategy: Strategy) -> str:
    return strategy.genotype.instruction.goal
