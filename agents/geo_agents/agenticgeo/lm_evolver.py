"""The learned evolver: a language model that proposes children, trained by AWR (Eq. 11)."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from geo_agents.agenticgeo.advantage import awr_weight
from geo_agents.agenticgeo.settings import EvolverSettings
from geo_agents.backbone import Backbone, Tokens
from geo_agents.learner import Learner, torch_seeded
from geo_agents.search.operators import ALL_OPERATORS
from geo_agents.search.proposals import Family, Move, Parents, Proposal
from geo_env import State
from geo_env.models.transformers_backend import attention_cache, sample_token

_EXAMPLES = 3
_PHRASE = re.compile(r"[^\W\d_][\w'’,-]*(?: [\w'’,-]+)+")


class LMEvolver(Learner):
    """AgenticGEO's evolver, a language model that breeds new strategies from old ones.

    It chooses an operator by likelihood, and writes only the field that the operator changes. So
    even a small model always yields a valid child. The choice is a softmax over the mean
    log-probabilities of the moves' names, and advantage-weighted regression raises that very
    probability. Its keyword arguments are those of `EvolverSettings`.
    """

    settings: EvolverSettings
    file_format = ("geo-lm-evolver", 1)

    def __init__(self, model_name: str | None = None, *, seed: int = 0, **settings: Any) -> None:
        super().__init__()
        named = {} if model_name is None else {"model": os.fspath(model_name)}
        self.settings = EvolverSettings.parse(settings | named, "evolver settings")
        self._rng = np.random.default_rng(seed)
        with torch_seeded(self._rng):
            self.backbone = Backbone(self.settings)
        self.eval()

    @torch.no_grad()
    def propose(self, state: State, parents: Parents, count: int) -> list[Proposal]:
        """Return up to `count` children of the parents, each made by a different move."""
        prompt, menu = self._prompt(state, parents), _menu(parents)
        choice, _ = self._read(prompt, menu, [])
        # Sorting by Gumbel-perturbed log-probabilities samples without replacement.
        order = np.argsort(-(choice.cpu().numpy() + self._rng.gumbel(size=len(menu))))
        proposals: list[Proposal] = []
        for move in (menu[i] for i in order):
            if len(proposals) == count:
                break
            if _is_written(move):
                move = Move(move.operator_id, self._write(prompt + self._cue(move)))
                if not _PHRASE.fullmatch(move.value) or not parents.changes(move):
                    continue
            proposals.append(parents.breed(move))
        return proposals

    def log_likelihood(self, state: State, parents: Parents, moves: Sequence[Move]) -> torch.Tensor:
        """Return each move's log-probability: that of its choice and of its words."""
        menu = _menu(parents)
        written = [move for move in moves if _is_written(move)]
        choice, wording = self._read(self._prompt(state, parents), menu, written)
        return torch.stack([choice[menu.index(_entry(m))] + wording.get(m, 0.0) for m in moves])

    def learn(self, batch: Sequence[Family]) -> float:
        """Update the model once towards the better children (Eq. 11), and return the loss."""
        settings, total = self.settings, 0.0
        children = sum(len(family.moves) for family in batch)
        with self.updating():
            for family in batch:
                likelihood = self.log_likelihood(family.state, family.parents, family.moves)
                weights = [
                    awr_weight(advantage, settings.awr_temperature, settings.max_weight)
                    for advantage in family.advantages
                ]
                loss = -(likelihood.new_tensor(weights) * likelihood).sum() / children
                loss.backward()
                total += loss.item()
        return total

    def _prompt(self, state: State, parents: Parents) -> Tokens:
        # A simulator may have no text, and then the parents are all that there is to read.
        state = replace(state, text=state.text or "")
        context = self.backbone.encode_context(state, self.settings.document_tokens)
        return context + self.backbone.encode(
            "\n\nWe are improving general instructions for rewriting any document, so that a "
            f"search engine cites it.\nCurrent: {parents.parent.summary}\n"
            f"Other: {parents.mate.summary}\nChange:"
        )

    def _cue(self, move: Move) -> Tokens:
        """Starts a list of examples, for the model to continue with a phrase of its own."""
        operator = ALL_OPERATORS[move.operator_id]
        examples = "".join(f"- {example}\n" for example in operator.values[:_EXAMPLES])
        return self.backbone.encode(f" {operator.label}, such as\n{examples}-")

    def _read(
        self, prompt: Tokens, menu: Sequence[Move], written: Sequence[Move]
    ) -> tuple[torch.Tensor, dict[Move, torch.Tensor]]:
        """In one pass, the log-probabilities of the menu's entries and of the written phrases."""
        encode = self.backbone.encode
        names = [encode(f" {ALL_OPERATORS[m.operator_id].label} {m.value}".rstrip()) for m in menu]
        phrases = [encode(f" {move.value}\n") for move in written]
        cued = [self._cue(move) + phrase for move, phrase in zip(written, phrases, strict=True)]
        scores = self.backbone.log_probabilities(prompt, names + cued)
        logits = torch.stack([tokens.mean() for tokens in scores[: len(menu)]])
        wording = {
            move: tokens[-len(phrase) :].sum()
            for move, phrase, tokens in zip(written, phrases, scores[len(menu) :], strict=True)
        }
        return (logits / self.settings.choice_temperature).log_softmax(0), wording

    def _write(self, prompt: Tokens) -> str:
        """One phrase, or nothing if the model does not finish it within the limit."""
        tokens = prompt
        memory: dict[str, Any] = {}
        written: Tokens = []
        generator = torch.Generator().manual_seed(int(self._rng.integers(2**31)))
        for _ in range(self.settings.phrase_tokens):
            inputs = torch.tensor([tokens], device=self.backbone.device)
            output = self.backbone.lm(inputs, use_cache=True, logits_to_keep=1, **memory)
            token = sample_token(output.logits[0, -1], self.settings.temperature, generator)
            tokens, memory = [token], attention_cache(output)
            written.append(token)
            phrase, *rest = re.split(r"[.\n<]", self.backbone.tokenizer.decode(written))
            if rest:
                return str(phrase.strip())
        return ""


def _is_written(move: Move) -> bool:
    return ALL_OPERATORS[move.operator_id].free_text


def _entry(move: Move) -> Move:
    """A move as the menu lists it: without the phrase that is written afterwards."""
    return Move(move.operator_id) if _is_written(move) else move


def _menu(parents: Parents) -> list[Move]:
    return list(dict.fromkeys(_entry(m) for moves in parents.moves().values() for m in moves))
