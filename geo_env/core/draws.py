"""The engine's requests for one batch of states, each with its seed."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from geo_env.core.interface import Purpose
from geo_env.core.rewrites import text_of
from geo_env.core.state import State
from geo_env.engines import EngineRequest
from geo_env.hashing import derive_seed, fingerprint
from geo_env.scoring import neutralise_citations


class Draws:
    """`earlier` counts how often each text was measured. Only `settle` changes it."""

    def __init__(self, earlier: Counter[str], seed: int, purpose: Purpose, samples: int) -> None:
        self._earlier, self._seed, self._purpose, self._samples = earlier, seed, purpose, samples
        self._drawn: Counter[str] = Counter()
        self._neutralise = cache(neutralise_citations)  # rivals recur for every strategy

    def request(self, state: State) -> EngineRequest:
        """Return the request for this state's text, with its next draw."""
        task, key = state.task, self._key(state)
        draw = self._earlier[key] + self._drawn[key]
        self._drawn[key] += 1
        sources = tuple(map(self._neutralise, task.sources_with(text_of(state))))
        seed = derive_seed(self._seed, task.id, self._purpose, draw)
        return EngineRequest(task.query, sources, self._samples, seed)

    def settle(self, measured: Sequence[State]) -> None:
        """Use the draws up. A filtered text keeps its own, so that the cache answers a retry."""
        filtered = Counter(self._key(state) for state in measured if state.filtered)
        self._earlier.update({key: n for key, n in self._drawn.items() if n > filtered[key]})

    def _key(self, state: State) -> str:
        return fingerprint(state.task.id, self._purpose, state.text)
