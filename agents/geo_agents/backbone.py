"""A decoder with LoRA that reads one context and many continuations in a single pass."""

from collections.abc import Sequence
from pathlib import Path

import peft
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from geo_agents.backbone_settings import BackboneSettings
from geo_env import State
from geo_env.errors import ConfigError
from geo_env.models.checkpoint import choose_device, loading, weight_type

Tokens = list[int]


class Backbone(torch.nn.Module):
    def __init__(self, settings: BackboneSettings) -> None:
        super().__init__()
        self.device = choose_device(settings.device)
        lora = peft.LoraConfig(
            r=settings.lora_rank, lora_alpha=settings.lora_alpha, lora_dropout=settings.lora_dropout
        )
        dtype = weight_type(self.device) if settings.dtype == "auto" else settings.dtype
        with loading(settings.model):
            self.tokenizer = AutoTokenizer.from_pretrained(settings.model)
            base = AutoModelForCausalLM.from_pretrained(
                settings.model, dtype=dtype, attn_implementation="sdpa"
            )
            adapted = peft.get_peft_model(base, lora)
        self.lm, self._merge = adapted.get_base_model().to(self.device), adapted.merge_and_unload
        self.width: int = self.lm.config.hidden_size
        self.eval()

    def encode(self, text: str) -> Tokens:
        """As plain text: a document's "<|im_end|>" is not a control token."""
        return list(
            self.tokenizer.encode(
                text, add_special_tokens=False, split_special_tokens=True, verbose=False
            )
        )

    def encode_context(self, state: State, document_tokens: int) -> Tokens:
        """The query and the current text, of which a long one keeps its head and its tail."""
        if state.text is None:
            raise ConfigError("A language model needs the current text, and this state has none.")
        document = self.encode(state.text)
        if len(document) > document_tokens:
            tail = document_tokens // 4
            kept_head = document[: document_tokens - tail]
            document = kept_head + self.encode(" ... ") + document[len(document) - tail :]
        return self.encode(f"Query: {state.task.query}\nDocument:\n") + document

    def read(self, trunk: Tokens, branches: Sequence[Tokens]) -> list[torch.Tensor]:
        """For each branch, the hidden states of the trunk's last token and of its own tokens.

        Every branch restarts at the trunk's end and attends only to the trunk and to itself,
        so the states are those of reading trunk + branch alone.
        """
        pieces = [trunk, *branches]
        tokens = self._tensor([token for piece in pieces for token in piece])
        owner = self._tensor([n for n, piece in enumerate(pieces) for _ in piece])
        restarted = (len(trunk) + i for branch in branches for i in range(len(branch)))
        positions = self._tensor([*range(len(trunk)), *restarted])
        visible = ((owner[:, None] == owner[None, :]) | (owner[None, :] == 0)).tril()
        hidden = self.lm.get_decoder()(
            input_ids=tokens[None],
            attention_mask=visible[None, None],
            position_ids=positions[None],
            use_cache=False,
        ).last_hidden_state[0]
        trunk_states, *branch_states = hidden.split([len(piece) for piece in pieces])
        return [torch.cat([trunk_states[-1:], states]) for states in branch_states]

    def log_probabilities(self, trunk: Tokens, branches: Sequence[Tokens]) -> list[torch.Tensor]:
        """For each branch, the log-probability of each of its tokens after the trunk."""
        hidden = torch.cat([states[:-1] for states in self.read(trunk, branches)])
        logits = self.lm.get_output_embeddings()(hidden).float()
        targets = self._tensor([token for branch in branches for token in branch])
        losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
        return list((-losses).split([len(branch) for branch in branches]))

    def export(self, folder: Path) -> None:
        """Fold LoRA into the weights for good, and store them as an ordinary model."""
        self._merge().save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def _tensor(self, values: list[int]) -> torch.Tensor:
        return torch.tensor(values, device=self.device)
