"""Greedy multi-turn planning with a tabu list (Eq. 12-14)."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, Literal

import numpy as np

from geo_agents.interface import AGENT_FILE, AGENT_FORMAT, action_of
from geo_env import FastCritic, GainModel, State, Strategy
from geo_env.storage import write_versioned
from geo_env.strategies import pool_fingerprint
from geo_env.surrogate import EditCritic, open_critic

log = logging.getLogger(__name__)

# Given the best predicted gain now and one step ago (None at first): whether to stop.
StopRule = Callable[[float, float | None], bool]
StopRuleName = Literal["marginal", "positive", "fixed", "once"]

_REMEMBERED_EPISODES = 65_536


def stop_unless_improving(best: float, previous: float | None) -> bool:
    """Eq. 14. It often ends after one step, as the tabu list has removed the best strategy."""
    return previous is not None and best <= previous


def stop_unless_positive(best: float, previous: float | None) -> bool:
    return best <= 0


def stop_after_one(best: float, previous: float | None) -> bool:
    """At most one rewrite, for a critic that knows only what untouched documents gain."""
    return previous is not None or best <= 0


def never_stop(best: float, previous: float | None) -> bool:
    """Use every rewrite that the environment allows, as the authors' release does."""
    return False


STOP_RULES: dict[StopRuleName, StopRule] = {
    "marginal": stop_unless_improving,
    "positive": stop_unless_positive,
    "fixed": never_stop,
    "once": stop_after_one,
}


class TabuPlanner:
    """An agent that applies the unused strategy that a critic rates highest for the text."""

    def __init__(
        self,
        critic: GainModel,
        stop: StopRule = stop_unless_improving,
        trained_pool: str | None = None,
    ) -> None:
        self.critic, self._stop, self._trained_pool = critic, stop, trained_pool
        self._promised: dict[tuple[object, ...], float] = {}
        # GEO-Edit-v0 knows only edits, so the rules that led to a page are remembered here.
        self._applied: dict[tuple[object, ...], tuple[Strategy, ...]] = {}

    def act(self, observation: Any, info: Mapping[str, Any]) -> int:
        """Return the action of the best unused strategy, or 0 if the stop rule says to stop."""
        pool = info["pool"]
        if layout := getattr(self.critic, "layout", None):
            layout.require_features(info["layout"], "The planner's critic")
        if self._trained_pool not in (None, pool_fingerprint(pool)):
            self._trained_pool = None
            log.warning(
                "The planner is choosing among this environment's strategies, which are not "
                "those of its run. For those, pass strategies=<the run folder> to gym.make."
            )
        state = info["state"]
        place = (state.task.id, *state.page.edits) if info["layout"].fact_slots else None
        if place:
            state = replace(state, applied=self._applied.get(place, ()))
        (choice,) = self.choose([state], pool)
        action = 0 if choice is None else action_of(choice, info)
        if place and choice:
            _remember(self._applied, (*place, action - 1), (*state.applied, choice))
        return action

    def choose(self, states: Sequence[State], pool: Sequence[Strategy]) -> list[Strategy | None]:
        """Return the next strategy for each state, or `None` to stop (Eq. 12)."""
        if getattr(self.critic, "reads_text", False):
            # A simulator without a rewriter has no text after a step, so the original is rated.
            states = [replace(s, text=s.text or s.task.document or None) for s in states]
        allowed = [_allowed(state, pool) for state in states]
        rows = iter(
            self.critic.predict(list(compress(states, allowed)), pool) if any(allowed) else ()
        )
        return [
            self._choose(state, pool, own, next(rows)) if own else None
            for state, own in zip(states, allowed, strict=True)
        ]

    def _choose(
        self, state: State, pool: Sequence[Strategy], allowed: list[int], gains: Any
    ) -> Strategy | None:
        best = allowed[int(np.argmax(gains[allowed]))]
        path = (state.task.id, state.visit, *(strategy.id for strategy in state.applied))
        if self._stop(float(gains[best]), self._promised.get(path)):
            return None
        _remember(self._promised, (*path, pool[best].id), float(gains[best]))
        return pool[best]


def _allowed(state: State, pool: Sequence[Strategy]) -> list[int]:
    """Those that are not tabu and, if they are rules, find an edit."""
    unused = (i for i, strategy in enumerate(pool) if strategy not in state.applied)
    return [
        i for i in unused if not state.page or state.page.choose(pool[i].genotype.edit) is not None
    ]


def _remember(memory: dict[Any, Any], key: object, value: object) -> None:
    memory[key] = value
    if len(memory) > _REMEMBERED_EPISODES:
        del memory[next(iter(memory))]


def save_planner(folder: Path, critic: Any, stop: str, pool: Sequence[Strategy]) -> None:
    if not (isinstance(critic, FastCritic | EditCritic) or hasattr(critic, "file_format")):
        log.warning("The agent is not stored, since its critic is not one of ours.")
        return
    critic.save(folder / "critic")
    content = {"kind": "tabu_planner", "stop": stop, "pool": pool_fingerprint(pool)}
    write_versioned(folder / AGENT_FILE, *AGENT_FORMAT, content)


def load_planner(folder: Path, saved: Mapping[str, Any], device: str) -> TabuPlanner:
    stop, pool = STOP_RULES[saved["stop"]], saved["pool"]
    return TabuPlanner(open_critic(folder / "critic", device), stop, trained_pool=pool)
