"""A task as numbers, for agents that read no text."""

import numpy as np
from numpy.typing import NDArray

from geo_env.models.encoders import SentenceEncoder
from geo_env.tasks import Task
from geo_env.tasks.task import MAX_SOURCES
from geo_env.terms import content_terms

# The last so many features, and those among them that depend on the other sources.
COMPARISONS = 8
AGAINST_RIVALS = [1, 3, 4, 6, 7]

_LONG_DOCUMENT = 100_000  # characters


class TaskFeatures:
    """Computes the numbers that describe a task in an observation, all between -1 and 1.

    They are the query's embedding, the original document's embedding, and these eight:

    - the document's log length, and its part of the length of all sources;
    - its cosine to the query, its lead over the best rival, and the fraction of rivals it beats;
    - the fraction of the query's words that it has, its position, and the number of sources.
    """

    def __init__(self, encoder: SentenceEncoder) -> None:
        self.encoder = encoder

    def __call__(self, task: Task) -> NDArray[np.float32]:
        vectors = self.encoder.encode([task.query, *task.sources])
        query, sources = vectors[0], vectors[1:]
        ours, rivals = task.target, np.arange(len(sources)) != task.target
        relevance = sources @ query
        lengths = np.array([len(source) for source in task.sources])
        keywords = set(content_terms(task.query))
        comparisons = [
            np.log1p(lengths[ours]) / np.log1p(_LONG_DOCUMENT),
            lengths[ours] / lengths.sum(),
            relevance[ours],
            relevance[ours] - relevance[rivals].max(),
            np.mean(relevance[ours] > relevance[rivals]),
            len(keywords & set(content_terms(task.document))) / max(len(keywords), 1),
            ours / (len(sources) - 1),
            len(sources) / MAX_SOURCES,
        ]
        return np.concatenate([query, sources[ours], comparisons], dtype=np.float32).clip(-1, 1)
