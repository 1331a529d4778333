"""Apply strategies to states, with draws that all agents share."""

from collections.abc import Sequence
from dataclasses import replace

from geo_env.core.interface import Outcome, Pairs
from geo_env.core.state import State
from geo_env.errors import ConfigError
from geo_env.fidelity import FidelityChecker
from geo_env.hashing import derive_seed
from geo_env.rewriting import Editor, Rewrite, Rewriter, RewriteRequest
from geo_env.rewriting.editor import require_rules
from geo_env.rewriting.interface import rewrites_of
from geo_env.strategies import Strategy


def apply_strategies(
    rewriter: Rewriter, pairs: Pairs, run_seed: int, checker: FidelityChecker | None = None
) -> list[Outcome]:
    """A state whose text has changed comes back without an evaluation."""
    if isinstance(rewriter, Editor):
        return apply_rules(
            [(replace(s, page=s.page or rewriter.page(s.task)), x) for s, x in pairs]
        )
    rewrites = rewrites_of(rewriter, [rewrite_request(*pair, run_seed) for pair in pairs])
    return [outcome_of(*pair, r, checker) for pair, r in zip(pairs, rewrites, strict=True)]


def rewrite_request(state: State, strategy: Strategy, run_seed: int) -> RewriteRequest:
    """Return what a rewriter is asked for one pair."""
    task = state.task
    seed = derive_seed(run_seed, task.id, "rewrite", state.visit, strategy.id)
    return RewriteRequest(task.query, text_of(state), strategy, seed, task.fact_sheet)


def outcome_of(
    state: State, strategy: Strategy, rewrite: Rewrite, checker: FidelityChecker | None
) -> Outcome:
    """Return where a rewrite leaves the state, with no gain as yet."""
    after = replace(state, applied=(*state.applied, strategy))
    if rewrite.failure:
        return Outcome(after, 0.0, rewrite.failure)
    return adopt(after, rewrite.text, checker)


def apply_rules(pairs: Pairs) -> list[Outcome]:
    """An edit is the owner's own choice, so its fidelity is not checked."""
    require_rules([strategy for _, strategy in pairs])
    outcomes = []
    for state, strategy in pairs:
        after = state.edited(state.page.choose(strategy.genotype.edit) if state.page else None)
        outcomes.append(Outcome(replace(after, applied=(*state.applied, strategy)), 0.0, None))
    return outcomes


def adopt(state: State, text: str, checker: FidelityChecker | None) -> Outcome:
    """The state with this text, yet to be measured. A blank text, or the same, changes nothing.

    Fidelity is to the task's original, so that small changes cannot add up unseen.
    """
    if text.strip() in ("", text_of(state).strip()):
        return Outcome(state, 0.0, None)
    if checker:
        task, settings = state.task, checker.settings
        found = checker.check(task.document, text, task.fact_sheet)
        fined = settings.action == "penalise" and not found.faithful
        state = replace(state, fidelity=found, penalty=state.penalty + fined * settings.penalty)
        if settings.action == "reject" and not found.faithful:
            return Outcome(state, 0.0, "unfaithful")
    return Outcome(replace(state, text=str(text), evaluation=None), 0.0, None)


def text_of(state: State) -> str:
    if state.text is None:
        raise ConfigError("This state has no text to work on. Take one from a live environment.")
    return state.text


def changed_among(pairs: Pairs, outcomes: Sequence[Outcome]) -> list[int]:
    """Return the positions of the pairs whose text has changed."""
    return [i for i, each in enumerate(outcomes) if each.state.wording != pairs[i][0].wording]


def with_gains(
    pairs: Pairs,
    outcomes: Sequence[Outcome],
    unmeasured: Sequence[State],
    measured: Sequence[State],
) -> list[Outcome]:
    """Add the gains. `measured` has the `unmeasured` states, and then the changed ones."""
    starts = dict(zip(map(id, unmeasured), measured, strict=False))
    ends = dict(zip(changed_among(pairs, outcomes), measured[len(starts) :], strict=True))
    gained = []
    for i, ((state, _), outcome) in enumerate(zip(pairs, outcomes, strict=True)):
        start = starts.get(id(state), state)
        end = ends.get(i) or replace(outcome.state, share=start.share, evaluation=start.evaluation)
        gain = end.share - start.share - (end.penalty - start.penalty)
        gained.append(Outcome(end, gain, outcome.failure))
    return gained
