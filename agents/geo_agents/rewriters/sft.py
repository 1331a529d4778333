"""Rewriters that are fine-tuned with LoRA on the best-scoring rewrites of one style."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import PositiveFloat, PositiveInt

from geo_agents.backbone_settings import BackboneSettings
from geo_env import Evaluator, Strategy, Task
from geo_env.core.rewrites import text_of
from geo_env.models import DEFAULT_MODEL
from geo_env.rewriting import RewriteRequest

SFT_STYLES = ("cite_sources", "quotation_addition", "statistics_addition")
"""The names of the seed strategies for which there is a fine-tuned rewriter."""


class SFTSettings(BackboneSettings):
    """The settings for tuning a rewriter on its own best rewrites."""

    model: str = DEFAULT_MODEL
    """The language model that is tuned. In a run, the default is the rewriter's model."""
    gradient_checkpointing: bool = True
    """Compute each layer again for its gradient, which takes far less memory."""
    learning_rate: PositiveFloat = 2e-4
    """The learning rate of the AdamW optimizer."""
    tasks: PositiveInt | None = None
    """The examples come from the first so many training tasks, or from all if unset."""
    candidates: PositiveInt = 4
    """The number of rewrites that are tried on each task, for one engine call each. The best
    becomes an example if it beats the original.
    """
    epochs: PositiveInt = 2
    """The number of passes over the examples."""
    batch_size: PositiveInt = 2
    """The number of examples in one step."""


class Example(NamedTuple):
    request: RewriteRequest
    rewrite: str


def best_rewrites(
    evaluator: Evaluator, tasks: Sequence[Task], style: Strategy, candidates: int
) -> list[Example]:
    """Return the best of several rewrites of each task, where it beats the original."""
    with evaluator.past_filters():
        starts = [s for s in evaluator.start(tasks, with_features=False) if not s.filtered]
        pairs = [(replace(state, visit=n), style) for state in starts for n in range(candidates)]
        outcomes, examples = evaluator.evaluate(pairs), []
    for number, task in enumerate(start.task for start in starts):
        tried = outcomes[number * candidates : (number + 1) * candidates]
        if any(outcome.state.filtered for outcome in tried):
            continue
        if (best := max(tried, key=lambda outcome: outcome.gain)).gain > 0:
            request = RewriteRequest(task.query, task.document, style, 0, task.fact_sheet)
            examples.append(Example(request, text_of(best.state)))
    return examples
