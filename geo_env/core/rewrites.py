"""Apply strategies to states, with draws that all agents share."""

from dataclasses import replace

from geo_env.core.interface import Outcome, Pairs
from geo_env.core.state import State
from geo_env.errors import ConfigError, ModelError
from geo_env.fidelity import FidelityChecker
from geo_env.hashing import derive_seed
from geo_env.rewriting import Editor, Rewriter, RewriteRequest
from geo_env.rewriting.editor import require_rules


def apply_strategies(
    rewriter: Rewriter, pairs: Pairs, run_seed: int, checker: FidelityChecker | None = None
) -> list[Outcome]:
    """A state whose text has changed comes back without an evaluation."""
    if isinstance(rewriter, Editor):
        return apply_rules(
            [(replace(s, page=s.page or rewriter.page(s.task)), x) for s, x in pairs]
        )
    requests = []
    for state, strategy in pairs:
        task = state.task
        seed = derive_seed(run_seed, task.id, "rewrite", state.visit, strategy.id)
        requests.append(RewriteRequest(task.query, text_of(state), strategy, seed, task.fact_sheet))
    rewrites = rewriter.rewrite(requests) if requests else []
    if len(rewrites) != len(requests):
        raise ModelError(f"{rewriter.name} must return one Rewrite for each request.")
    outcomes = []
    for (state, strategy), rewrite in zip(pairs, rewrites, strict=True):
        after = replace(state, applied=(*state.applied, strategy))
        if rewrite.failure:
            outcomes.append(Outcome(after, 0.0, rewrite.failure))
        else:
            outcomes.append(adopt(after, rewrite.text, checker))
    return outcomes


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
