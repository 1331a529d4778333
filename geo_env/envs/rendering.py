"""A state and the engine's answer to it, as plain text."""

from geo_env.core import State
from geo_env.engines import Answer
from geo_env.rewriting import Page
from geo_env.rewriting.page import LENGTH, RELEVANCE


def nearest_answer(state: State, metric: str) -> Answer | None:
    """The sampled answer in which the target's share is nearest to its mean."""
    if state.evaluation is None or not state.evaluation.answers:
        return None
    shares = state.evaluation.samples[metric]
    nearest = min(range(len(shares)), key=lambda i: abs(shares[i] - state.share))
    return state.evaluation.answers[nearest]


def typical_answer(state: State, metric: str) -> str | None:
    return answer.text if (answer := nearest_answer(state, metric)) else None


def render_state(state: State, metric: str = "overall", awaits_engine: bool = False) -> str:
    lines = [
        f"Query: {state.task.query}" if state.task.query else f"Task: {state.task.id}",
        f"Strategies: {', '.join(state.steps) or 'none'}",
    ]
    if state.text is not None:
        number = (state.evaluation and state.evaluation.rank) or state.task.target + 1
        lines.append(f"Our source [{number}]: {state.text}")
    if state.page:
        lines += _slot_lines(state.page)
    share, baseline = f"{100 * state.share:.1f} points", f"(baseline {100 * state.baseline:.1f})"
    if awaits_engine:
        lines.append("Answer: the engine is asked when the episode ends.")
    elif state.evaluation and state.evaluation.answers:
        lines.append(f"Answer: {typical_answer(state, metric)}")
        lines.append(f"Share: {share} over {len(state.evaluation.answers)} answers {baseline}")
    else:
        lines.append(f"Share: {share} {baseline}")
    return "\n".join(lines) + "\n"


def _slot_lines(page: Page) -> list[str]:
    lines = [f"Edits, with room for {page.words_left} more words:"]
    for slot, numbers in enumerate(page.slots.numbers):
        if words := int(numbers[LENGTH]):
            status = "made" if slot in page.edits else "open" if page.allowed[slot] else "barred"
            about = f"{words:>3} words, relevance {numbers[RELEVANCE]:+.2f}"
            sentence = " ".join((page.sentence(slot) or "").split())
            lines.append(f"  {page.name(slot):<8}{status:<7}{about}  {sentence}".rstrip())
    return lines
