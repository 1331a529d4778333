"""Gain and regret in points, against episodes and against engine calls."""

from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from geo_env.wrappers.events import EventWriter

# A point stands for all episodes since the last, and points grow further apart by this ratio.
_SPACING = 0.01
_FITTED_SPAN = 10
_FEWEST_POINTS = 4


def growth_exponent(episodes: ArrayLike, cumulative: ArrayLike) -> float | None:
    """Estimate how fast regret grows, as the p of `cumulative ~ episodes ** p`.

    It is fitted to the last nine tenths of the episodes. It is `None` for too few points, or where
    the cumulative regret is not above 0.
    """
    x, y = np.asarray(episodes), np.asarray(cumulative)
    recent = x * _FITTED_SPAN >= x.max(initial=0)
    if recent.sum() < _FEWEST_POINTS or (y[recent] <= 1e-9).any():
        return None
    return float(np.polyfit(np.log(x[recent]), np.log(y[recent]), 1)[0])


class RegretCurves:
    """Turns the gains and regrets of episodes into TensorBoard curves.

    The prefixes of the tags say how far to trust them: none, `predicted_` or `estimated_`.
    """

    def __init__(self, events: EventWriter, gain_prefix: str, regret_prefix: str) -> None:
        self.events, self._gain_prefix, self.regret_prefix = events, gain_prefix, regret_prefix
        self.episodes = self.engine_calls = 0
        self.cumulative = 0.0  # in points
        self.exponent: float | None = None
        # What was logged, by the tag without its prefix: episodes, engine calls and the value.
        self.points: dict[str, list[tuple[int, int, float]]] = {}
        self._gains: list[float] = []
        self._logged_gains: list[float] = []
        self._last_known = 0
        self._points: tuple[list[int], list[float]] = ([], [])

    def add(self, gain: float, engine_calls: int, regret: float | None) -> None:
        """Count one episode. Its regret also stands for those before it that had none."""
        self.episodes += 1
        self.engine_calls += engine_calls
        self._gains.append(100 * gain)
        if regret is not None:
            self.cumulative += 100 * regret * (self.episodes - self._last_known)
            self._last_known = self.episodes
        if len(self._gains) >= _SPACING * self.episodes:
            self.flush()

    def flush(self) -> None:
        """Write a point for the episodes that were added since the last one."""
        if self._gains:
            # A last point of few episodes would be a spike, so it is filled up from the one before.
            self._logged_gains = self._logged_gains[len(self._gains) :] + self._gains
            self._gains = []
            mean = fmean(self._logged_gains)
            self.log("gain", self._gain_prefix, "episode", mean, self.episodes)
        episodes, totals = self._points
        previous, before = (episodes[-1], totals[-1]) if episodes else (0, 0.0)
        if self._last_known == previous:
            return
        episodes.append(self._last_known)
        totals.append(self.cumulative)
        self.exponent = growth_exponent(episodes, totals)
        values = {
            "instant": (self.cumulative - before) / (self._last_known - previous),
            "cumulative": self.cumulative,
            "average": self.cumulative / self._last_known,
            "exponent": self.exponent,
        }
        for name, value in values.items():
            if value is not None:
                self.log("regret", self.regret_prefix, name, value, self._last_known)

    def close(self) -> None:
        """Write the last point, and close the event file."""
        self.flush()
        self.events.close()

    def log(self, group: str, prefix: str, name: str, value: float, episode: int) -> None:
        """Write one value, both against the episodes and against the engine calls."""
        self.points.setdefault(f"{group}/{name}", []).append((episode, self.engine_calls, value))
        self.events.log(f"{group}/{prefix}{name}", value, episode)
        self.events.log(f"{group}_by_engine_calls/{prefix}{name}", value, self.engine_calls)
