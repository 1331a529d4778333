"""A critic that trains in seconds and predicts in microseconds."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from geo_env.core import Labelled, Layout, State, TaskFeatures
from geo_env.core.features import AGAINST_RIVALS, COMPARISONS
from geo_env.errors import ConfigError
from geo_env.models import CallCache
from geo_env.models.cache import CacheLocation
from geo_env.models.encoders import SentenceEncoder
from geo_env.scoring import Metric
from geo_env.storage import as_path, read_arrays, write_arrays
from geo_env.strategies import Strategy
from geo_env.surrogate.basis import Array, Basis, Situations
from geo_env.surrogate.chains import Chains
from geo_env.surrogate.recording import Recording
from geo_env.surrogate.recording_file import load_recording
from geo_env.surrogate.ridge import fit_heads
from geo_env.tasks import Task

CRITIC_FILE = "fast_critic.npz"
_FORMAT = ("geo-fast-critic", 1)
_SHIPPED = Path(__file__).parent / CRITIC_FILE
_HEADS = 16
_TOPIC_AXES = 4
# The part of a batch's error that one online update removes.
_STEP = 0.1


class FitError(NamedTuple):
    squared_error: float


@dataclass(eq=False)
class FastCritic:
    """A small critic that predicts gains from sentence embeddings, and fits in closed form.

    Its heads are ridge regressions that are bilinear in the state and the strategy.

    Make one with `fit` or `load`. The encoder is loaded only for a strategy or a task that comes
    without its embedding.
    """

    takes_chains: ClassVar[bool] = True

    layout: Layout
    metric: Metric
    basis: Basis
    weights: Array  # head, column of the context, column of the strategy
    novelty_weights: Array  # head, column of the embedding
    baseline_weights: Array
    embeddings: dict[str, Array] = field(repr=False)  # by strategy id
    cache: CacheLocation | CallCache = None

    @classmethod
    def fit(cls, recording: Recording, metric: Metric = "overall", seed: int = 0) -> "FastCritic":
        """Return a critic that is fitted to a recording's training tasks, chains included."""
        labels = list(recording.select("train").labels(metric))
        embeddings = dict(zip(recording.pool, recording.embeddings.astype(float), strict=True))
        return cls._fit(labels, embeddings, recording.layout, metric, seed)

    @classmethod
    def of(
        cls, recording: str | os.PathLike[str] | Recording, metric: Metric, seed: int = 0
    ) -> "FastCritic":
        """Return the critic of a recording. That of the built-in one is fitted already."""
        if recording == "msmarco" and metric == "overall":
            return cls.load()
        return cls.fit(load_recording(recording), metric, seed)

    @classmethod
    def fit_labels(
        cls,
        labels: Sequence[Labelled],
        layout: Layout,
        metric: Metric = "overall",
        seed: int = 0,
        cache: CacheLocation | CallCache = None,
    ) -> "FastCritic":
        """Return a critic fitted to gains that were measured with this layout."""
        encoder = SentenceEncoder(layout.encoder, CallCache.at(cache))
        labels = [replace(each, state=_with_features(each.state, encoder)) for each in labels]
        pool = [*dict.fromkeys(s for each in labels for s in each.strategies + each.state.applied)]
        vectors = encoder.encode([strategy.summary for strategy in pool]).astype(float)
        critic = cls._fit(labels, dict(zip(pool, vectors, strict=True)), layout, metric, seed)
        return replace(critic, cache=cache)

    @classmethod
    def _fit(
        cls,
        labels: Sequence[Labelled],
        pool: Mapping[Strategy, Array],
        layout: Layout,
        metric: Metric,
        seed: int,
    ) -> "FastCritic":
        rng, vectors = np.random.default_rng(seed), np.array(list(pool.values()))
        embeddings = {strategy.id: vector for strategy, vector in pool.items()}
        states = [labelled.state for labelled in labels]
        situations = _situations(states, lambda each: embeddings[each.id], vectors.shape[1])
        basis = Basis.fit(situations, vectors)
        context, strategy = basis.context(situations), basis.strategy(vectors)

        rows = np.repeat(np.arange(len(labels)), [len(labelled.gains) for labelled in labels])
        positions = {strategy.id: position for position, strategy in enumerate(pool)}
        columns = [positions[s.id] for labelled in labels for s in labelled.strategies]
        gains = np.concatenate([labelled.gains for labelled in labels])
        tasks = np.unique([state.task.id for state in states], return_inverse=True)[1]
        inputs = np.hstack(context)[rows, :, None] * np.hstack(strategy)[columns, None, :]
        groups = 2 * _group_numbers(context)[:, None] + _group_numbers(strategy)
        weights = fit_heads(
            inputs.reshape(len(rows), -1), gains, tasks[rows], groups.ravel(), _HEADS, rng
        ).reshape(_HEADS, *groups.shape)

        # An unseen strategy may differ from the known ones as much as they do from each other.
        differences = np.hstack(strategy)[:, 1:] @ weights[:, 0, 1:].T
        distance = np.linalg.norm(vectors - basis.strategy_mean, axis=1).mean()
        novelty = rng.normal(size=(_HEADS, vectors.shape[1]))
        spread = differences.std() / distance if len(vectors) > 1 else gains.std()
        novelty = (novelty - novelty.mean(axis=0)) * spread

        known = _baseline_inputs(situations.features)
        ridge = known.T @ known + 1e-3 * np.eye(known.shape[1])
        baseline = np.linalg.solve(ridge, known.T @ situations.baseline).astype(float)
        return cls(layout, metric, basis, weights, novelty, baseline, embeddings)

    def predict(self, states: Sequence[State], strategies: Sequence[Strategy]) -> Array:
        """Return the expected gains, with a row for each state and a column for each strategy."""
        context, strategy, novelty = self._inputs(states, strategies)
        known = context @ self.weights.mean(axis=0) @ strategy.T
        return np.asarray(known + novelty @ self.novelty_weights.mean(axis=0))

    def uncertainty(self, states: Sequence[State], strategies: Sequence[Strategy]) -> Array:
        """Return the standard deviation of each prediction among the heads.

        It covers the expected gain, and not the luck of one rewrite.
        """
        return np.asarray(self._outputs(*self._inputs(states, strategies)).std(axis=0))

    def describe(self, states: Sequence[State]) -> Array:
        """Return a row for each state, with a 1 and a few numbers for its share and topic."""
        constant, numbers, topic, _ = self.basis.context(self._situations(states))
        return np.column_stack([constant, numbers[:, COMPARISONS], topic[:, :_TOPIC_AXES]])

    def baseline(self, state: State) -> float:
        """Return the share that the untouched document is expected to have."""
        inputs = _baseline_inputs(self._with_features(state).features[None])
        return float(np.clip(inputs[0] @ self.baseline_weights, 0, 1))

    def start(self, query: str, document: str, task_id: str = "scored") -> State:
        """Return the state of an untouched document, assuming rivals of the usual kind."""
        task = Task(task_id, query, (document,) * 2, 0)
        state = self._with_features(State(task=task, text=document))
        state.features[-COMPARISONS:][AGAINST_RIVALS] = self.basis.number_mean[AGAINST_RIVALS]
        share = self.baseline(state)
        return replace(state, baseline=share, share=share)

    def score(self, query: str, document: str, strategies: Sequence[Strategy]) -> list[float]:
        """Return the gain that each strategy is predicted to bring to a document."""
        return list(self.predict([self.start(query, document)], strategies)[0].tolist())

    def learn(self, batch: Sequence[Labelled]) -> FitError:
        """Update every head once on measured gains, by normalised least mean squares."""
        squared = []
        for labelled in batch:
            context, strategy, novelty = self._inputs([labelled.state], labelled.strategies)
            errors = labelled.gains - self._outputs(context, strategy, novelty)[:, 0]
            squared.append(np.square(errors.mean(axis=0)).mean())
            # Novelty is a small vector, so each of the two parts has its own normalisation.
            rate = _STEP / len(labelled.gains)
            known = strategy / (np.square(context).sum() * np.square(strategy).sum(axis=1)[:, None])
            self.weights += rate * context[0, :, None] * (errors @ known)[:, None, :]
            unknown = novelty / (np.square(novelty).sum(axis=1)[:, None] + 1e-2)
            self.novelty_weights += rate * errors @ unknown
        return FitError(float(np.mean(squared)))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the critic to a folder."""
        header = {"layout": asdict(self.layout), "metric": self.metric, "ids": [*self.embeddings]}
        arrays = vars(self.basis) | {
            "weights": self.weights,
            "novelty_weights": self.novelty_weights,
            "baseline_weights": self.baseline_weights,
            "embeddings": np.array(list(self.embeddings.values())),
        }
        write_arrays(Path(folder).expanduser() / CRITIC_FILE, *_FORMAT, header, arrays)

    @classmethod
    def load(
        cls, source: str | os.PathLike[str] = _SHIPPED, cache: CacheLocation | CallCache = None
    ) -> "FastCritic":
        """Read a critic from its folder or file, or by default that of the built-in recording."""
        path = as_path(source, "The critic")
        with read_arrays(path / CRITIC_FILE if path.is_dir() else path, *_FORMAT) as saved:
            return cls(
                Layout(**saved["layout"]),
                saved["metric"],
                Basis(*(saved[part.name] for part in fields(Basis))),
                saved["weights"],
                saved["novelty_weights"],
                saved["baseline_weights"],
                dict(zip(saved["ids"], saved["embeddings"], strict=True)),
                cache,
            )

    @cached_property
    def _encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.layout.encoder, CallCache.at(self.cache))

    def _embed(self, strategy: Strategy) -> Array:
        if not isinstance(strategy, Strategy):
            raise ConfigError("The critic scores Strategy objects, such as seed_strategies().")
        if (key := strategy.id) not in self.embeddings:
            self.embeddings[key] = self._encoder.encode([strategy.summary])[0].astype(float)
        return self.embeddings[key]

    def _with_features(self, state: State) -> State:
        return state if len(state.features) else _with_features(state, self._encoder)

    def _situations(self, states: Sequence[State]) -> Situations:
        width = len(self.basis.strategy_mean)
        if not isinstance(states, Chains):
            return _situations(list(map(self._with_features, states)), self._embed, width)
        return self._situations([states.start])._replace(
            share=states.shares,
            applied=states.used.astype(float),
            strategies=np.array(list(map(self._embed, states.pool))),
        )

    def _inputs(
        self, states: Sequence[State], strategies: Sequence[Strategy]
    ) -> tuple[Array, Array, Array]:
        width, situations = len(self.basis.strategy_mean), self._situations(states)
        vectors = np.array(list(map(self._embed, strategies))).reshape(-1, width)
        context, strategy = self.basis.context(situations), self.basis.strategy(vectors)
        return np.hstack(context), np.hstack(strategy), self.basis.novelty(vectors)

    def _outputs(self, context: Array, strategy: Array, novelty: Array) -> Array:
        """By head, state and strategy."""
        return context @ self.weights @ strategy.T + (self.novelty_weights @ novelty.T)[:, None, :]


def _with_features(state: State, encoder: SentenceEncoder) -> State:
    if len(state.features):
        return state
    return replace(state, features=TaskFeatures(encoder)(state.task))


def _situations(
    states: Sequence[State], embed: Callable[[Strategy], Array], width: int
) -> Situations:
    features = np.array([state.features for state in states], float)
    if states and features.shape[1] != 2 * width + COMPARISONS:
        raise ConfigError("These features come from another encoder. Pass that of the critic.")
    known = list(dict.fromkeys(strategy for state in states for strategy in state.applied))
    columns = {strategy: column for column, strategy in enumerate(known)}
    applied = np.zeros((len(states), len(known)))
    for row, state in enumerate(states):
        for strategy in state.applied:
            applied[row, columns[strategy]] += 1
    return Situations(
        features.reshape(len(states), 2 * width + COMPARISONS),
        np.array([state.baseline for state in states]),
        np.array([state.share for state in states]),
        applied,
        np.array(list(map(embed, known))).reshape(-1, width),
    )


def _baseline_inputs(features: Array | np.typing.NDArray[np.float32]) -> Array:
    return np.column_stack([np.ones(len(features)), features[:, -COMPARISONS:]])


def _group_numbers(groups: Sequence[Array]) -> np.typing.NDArray[np.int64]:
    return np.repeat(np.arange(len(groups)), [group.shape[1] for group in groups])
