"""From ended episodes to their regret, against the comparator that suits the environment."""

from collections.abc import Sequence

from geo_env import ConfigError, SimEnv, State, Strategy
from geo_env.envs import StrategyEnv, TaskEnv
from geo_env.envs.evaluated import StrategyRules


class RegretEstimator:
    """Where regret is not known: the comparator is tried on every so many episodes' tasks.

    Both texts are measured afresh and outside the budget, so the agent's own luck does not count.
    """

    def __init__(self, rules: StrategyRules, comparator: Strategy, every: int) -> None:
        self._core, self._comparator, self._every = rules.core, comparator, every
        self._episodes = 0

    def regrets(self, ends: Sequence[State]) -> list[float | None]:
        due = [i for i in range(len(ends)) if (self._episodes + i + 1) % self._every == 0]
        other = [i for i in due if ends[i].applied != (self._comparator,)]
        pairs = [(ends[i].beginning(), self._comparator) for i in other]
        with self._core.outside_budget(), self._core.past_filters():
            compared = [outcome.state for outcome in self._core.rewrite(pairs)]
            measured = self._core.measure([*compared, *(ends[i] for i in other)], "report")
        self._episodes += len(ends)
        found: dict[int, float | None] = dict.fromkeys(due, 0.0)
        for i, theirs, ours in zip(other, measured, measured[len(other) :], strict=False):
            found[i] = None if theirs.filtered or ours.filtered else theirs.share - ours.share
        return [found.get(i) for i in range(len(ends))]


def open_estimator(
    env: TaskEnv, comparator: str | None, comparator_tasks: int | None, every: int
) -> RegretEstimator | None:
    """None if the environment knows the regret itself, or has no strategies to compare with."""
    if not isinstance(env, StrategyEnv) or not isinstance(env.rules, StrategyRules):
        return None
    names = [strategy.name for strategy in env.pool]
    if every < 1 or comparator not in (None, *names):
        raise ConfigError(f"Give a probe_every of at least 1, and a comparator among {names}.")
    if comparator:
        return RegretEstimator(env.rules, env.pool[names.index(comparator)], every)
    with env.rules.core.outside_budget():
        return RegretEstimator(env.rules, env.pool[env.survey(comparator_tasks).best], every)


def prefixes(env: TaskEnv) -> tuple[str, str]:
    """Of the tags of gain and of regret."""
    predicted = "predicted_" if isinstance(env, SimEnv) else ""
    return predicted, predicted + ("estimated_" if isinstance(env.rules, StrategyRules) else "")
