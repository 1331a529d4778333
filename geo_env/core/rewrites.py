"""Apply strategies to states, with draws that all agents share."""

from dataclasses import replace

from geo_env.core.interface import Outcome, Pairs
from geo_env.core.state import State
from geo_env.errors import ConfigError, ModelError
from geo_env.hashing import derive_seed
from geo_env.rewriting import Rewriter, RewriteRequest


def apply_strategies(rewriter: Rewriter, pairs: Pairs, run_seed: int) -> list[Outcome]:
    """A state whose text has changed comes back without an evaluation."""
    requests = []
    for state, strategy in pairs:
        seed = derive_seed(run_seed, state.task.id, "rewrite", state.visit, strategy.id)
        requests.append(RewriteRequest(state.task.query, text_of(state), strategy, seed))
    rewrites = rewriter.rewrite(requests) if requests else []
    if len(rewrites) != len(requests):
        raise ModelError(f"{rewriter.name} must return one Rewrite for each request.")
    outcomes = []
    for (state, strategy), rewrite in zip(pairs, rewrites, strict=True):
        after = replace(state, applied=(*state.applied, strategy))
        if not rewrite.failure and rewrite.text.strip() != text_of(state).strip():
            after = replace(after, text=rewrite.text, evaluation=None)
        outcomes.append(Outcome(after, 0.0, rewrite.failure))
    return outcomes


def text_of(state: State) -> str:
    if state.text is None:
        raise ConfigError("This state has no text to work on. Take one from a live environment.")
    return state.text
