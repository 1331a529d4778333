from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from geo_env.rewriting import Failure
from geo_env.scoring import Metric
from geo_env.surrogate import Chain, Recording
from geo_env.surrogate.tables.table import Index, ShareTable
from geo_env.surrogate.tables.tree import ChainTree


class RecordedTable(ShareTable):
    """A table of the shares in a recording.

    `positions` are those of the strategies to offer, in the recording's pool.
    """

    def __init__(
        self,
        recording: Recording,
        positions: Sequence[int],
        max_rewrites: int,
        metric: Metric,
        samples: int,
    ) -> None:
        starts = [recording.state(task, (), metric) for task in recording.tasks]
        pool = [recording.pool[position] for position in positions]
        super().__init__(starts, ChainTree(len(pool), max_rewrites), pool)
        self._recorded, self._samples = recording.tasks, samples
        self._chains: list[Chain] = [tuple(positions[p] for p in c) for c in self.tree.chains]
        nodes = {chain: node for node, chain in enumerate(self._chains)}
        self._texts = np.full((len(starts), len(nodes)), -1, np.int32)
        scores: list[NDArray[np.float32]] = []
        for texts, task in zip(self._texts, recording.tasks, strict=True):
            for chain in [(), *sorted(task.rewritten.keys() & nodes.keys())]:
                if chain and not len(task.rewritten[chain].scores):
                    texts[nodes[chain]] = texts[nodes[chain[:-1]]]
                else:
                    texts[nodes[chain]] = len(scores)
                    scores.append(task.scores(chain, metric))
        self._scores = np.concatenate(scores, dtype=np.float64)
        self._counts = np.array([len(answers) for answers in scores])
        self._firsts = np.cumsum(self._counts) - self._counts
        self._means = np.add.reduceat(self._scores, self._firsts) / self._counts

    def draw(self, task: Index, node: Index, rng: np.random.Generator) -> Index:
        text = self.text_id(task, node)
        picks = rng.random((self._samples, *np.shape(text))) * self._counts[text]
        return self._scores[self._firsts[text] + picks.astype(int)].mean(axis=0)

    def text_id(self, task: Index, node: Index) -> Index:
        return self._texts[task, node]

    def text(self, task: int, node: int) -> str | None:
        return self._recorded[task].text(self._chains[node])

    def failure(self, task: int, node: int) -> Failure | None:
        return self._recorded[task].rewritten[self._chains[node]].failure if node else None

    def _expected_shares(self, task: int) -> NDArray[np.float64]:
        return np.where(self._texts[task] < 0, -np.inf, self._means[self._texts[task]])
