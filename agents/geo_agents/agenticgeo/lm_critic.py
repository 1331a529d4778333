"""The paper's critic: a decoder with LoRA and a two-layer value head (Eq. 3)."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from geo_agents.agenticgeo.coevolution import Loss
from geo_agents.agenticgeo.objective import hybrid_loss, preference_pairs
from geo_agents.agenticgeo.settings import CriticSettings
from geo_agents.backbone import Backbone
from geo_agents.learner import Learner, Snapshot, torch_seeded
from geo_agents.search.scale import REWARD_SCALE
from geo_env import Labelled, State, Strategy, Task
from geo_env.copying import Recipe
from geo_env.errors import ConfigError
from geo_env.rewriting import Page
from geo_env.surrogate.edit_critic import EDIT_INPUTS, chosen_inputs

_STRATEGIES_A_PASS = 64  # attention is quadratic in the packed length


class LMCritic(Learner):
    """AgenticGEO's critic, a language model that predicts what strategies gain on a text.

    Its keyword arguments are those of `CriticSettings`.
    """

    settings: CriticSettings
    reads_text = True
    file_format = ("geo-lm-critic", 1)

    def __init__(self, model_name: str | None = None, *, seed: int = 0, **settings: Any) -> None:
        super().__init__()
        named = {} if model_name is None else {"model": os.fspath(model_name)}
        self.settings = CriticSettings.parse(settings | named, "critic settings")
        self._rng = np.random.default_rng(seed)
        # How far alignment has come: its steps, and the order of the current epoch.
        self._aligned = 0
        self._order: list[int] = []
        with torch_seeded(self._rng):
            self.backbone = Backbone(self.settings)
            width = self.backbone.width + EDIT_INPUTS * bool(self.settings.observes_edits)
            self.head = torch.nn.Sequential(
                torch.nn.Linear(width, self.settings.head_width),
                torch.nn.GELU(),
                torch.nn.Linear(self.settings.head_width, 1),
            ).to(self.backbone.device)
        self.eval()

    def __reduce__(self) -> Recipe:
        """A copy takes what was trained, and loads the base model by its name."""
        return partial(type(self), **self.settings.model_dump()), (), self.snapshot()

    def __setstate__(self, snapshot: Snapshot) -> None:
        self.restore(snapshot)

    def score(self, query: str, document: str, strategies: Sequence[Strategy]) -> list[float]:
        """Return the gain that each strategy is predicted to bring to a document."""
        # The critic never reads the rivals, so an empty one stands in for them.
        state = State(task=Task("scored", query, (document, ""), 0), text=document)
        return list(self.predict([state], strategies)[0].tolist())

    @torch.no_grad()
    def predict(
        self, states: Sequence[State], strategies: Sequence[Strategy]
    ) -> NDArray[np.float64]:
        """Return the expected gains, with a row for each state and a column for each strategy."""
        if not all(isinstance(strategy, Strategy) for strategy in strategies):
            raise ConfigError("The critic scores Strategy objects, such as seed_strategies().")
        gains = np.zeros((len(states), len(strategies)))
        for row, state in enumerate(states):
            for start in range(0, len(strategies), _STRATEGIES_A_PASS):
                columns = slice(start, start + _STRATEGIES_A_PASS)
                scores = self.head(self.represent(state, strategies[columns]))
                gains[row, columns] = scores[:, 0].cpu().numpy() / REWARD_SCALE
        return gains

    def represent(self, state: State, strategies: Sequence[Strategy]) -> torch.Tensor:
        """Return the vector that the head scores for each strategy, which is h(x, s) in Eq. 3.

        An edit rule is read as the edit that it makes here, which several rules may share.
        """
        page, context = (
            state.page,
            self.backbone.encode_context(state, self.settings.document_tokens),
        )
        context += self.backbone.encode("\nRewriting strategy:\n")
        slots = [page.choose(s.genotype.edit) if page else None for s in strategies]
        texts = (
            [_described(page, slot) for slot in slots] if page else [s.summary for s in strategies]
        )
        distinct = list(dict.fromkeys(texts))
        read = self.backbone.read(context, [self.backbone.encode(f"{t}\nGain:") for t in distinct])
        last = torch.stack([read[distinct.index(text)][-1] for text in texts])
        # Backbones differ widely in the size of their states; unit length suits one learning rate.
        states = torch.nn.functional.normalize(last.float(), dim=-1)
        if not self.settings.observes_edits:
            return states
        seen = chosen_inputs(page, slots, 0.0) if page else np.zeros((len(slots), EDIT_INPUTS))
        return torch.cat([states, states.new_tensor(seen)], dim=-1)

    def alignment_steps(self, contexts: int) -> tuple[int, int]:
        """Return how many steps `align` takes to warm up, and how many to train jointly."""
        steps = math.ceil(contexts / self.settings.batch_size)
        return steps * self.settings.warmup_epochs, steps * self.settings.epochs

    def align(self, labels: Sequence[Labelled], resume: bool = False) -> Iterator[Loss]:
        """Train on labels, first the head alone and then with LoRA, and yield each step's loss.

        With `resume`, it goes on where an earlier alignment on these labels stopped.
        """
        frozen: dict[int, torch.Tensor] = {}

        def represent_once(labelled: Labelled) -> torch.Tensor:
            if id(labelled) not in frozen:
                self.backbone.eval()
                with torch.no_grad():
                    frozen[id(labelled)] = self._represent_labelled(labelled)
            return frozen[id(labelled)]

        size = self.settings.batch_size
        warmup, joint = self.alignment_steps(len(labels))
        for step in range(self._aligned if resume else 0, warmup + joint):
            start = step % math.ceil(len(labels) / size) * size
            if start == 0:
                self._order = self._rng.permutation(len(labels)).tolist()
            batch = [labels[i] for i in self._order[start : start + size]]
            loss = self._step(batch, represent_once if step < warmup else self._represent_labelled)
            self._aligned = step + 1
            yield loss

    def snapshot(self) -> Snapshot:
        tensors, values = super().snapshot()
        return Snapshot(tensors, values | {"aligned": self._aligned, "order": self._order})

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        self._aligned, self._order = snapshot.values["aligned"], snapshot.values["order"]

    def learn(self, batch: Sequence[Labelled]) -> Loss:
        """Update the head and LoRA once on measured gains, and return the loss."""
        return self._step(batch, self._represent_labelled)

    def _represent_labelled(self, labelled: Labelled) -> torch.Tensor:
        return self.represent(labelled.state, labelled.strategies)

    def _step(
        self, batch: Sequence[Labelled], represent: Callable[[Labelled], torch.Tensor]
    ) -> Loss:
        settings, losses = self.settings, []
        with self.updating():
            for labelled in batch:
                rewards = [REWARD_SCALE * gain for gain in labelled.gains]
                pairs = preference_pairs(
                    rewards, settings.dense_top, settings.global_pairs, self._rng
                )
                scores = self.head(represent(labelled))[:, 0]
                total, loss = hybrid_loss(scores, rewards, pairs, settings.regression_weight)
                (total / len(batch)).backward()
                losses.append(loss)
        return Loss(*np.mean(losses, axis=0).tolist())


def _described(page: Page, slot: int | None) -> str:
    if slot is None:
        return "No change"
    return f"{'Add' if page.adds(slot) else 'Drop'}: {page.sentence(slot)}"
