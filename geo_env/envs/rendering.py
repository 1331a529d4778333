"""A state and the engine's answer to it, as plain text."""

from geo_env.core import State


def typical_answer(state: State, metric: str) -> str | None:
    """The sampled answer in which the target's share is nearest to its mean."""
    if state.evaluation is None:
        return None
    shares = state.evaluation.samples[metric]
    nearest = min(range(len(shares)), key=lambda i: abs(shares[i] - state.share))
    return state.evaluation.answers[nearest].text


def render_state(state: State, metric: str) -> str:
    lines = [
        f"Query: {state.task.query}",
        f"Strategies: {', '.join(strategy.name for strategy in state.applied) or 'none'}",
        f"Our source [{state.task.target + 1}]: {state.text}",
    ]
    if state.evaluation is None:
        lines.append("Answer: the engine is asked when the episode ends.")
    else:
        lines.append(f"Answer: {typical_answer(state, metric)}")
        lines.append(
            f"Share: {100 * state.share:.1f} points over {len(state.evaluation.answers)} "
            f"answers (baseline {100 * state.baseline:.1f})"
        )
    return "\n".join(lines) + "\n"
