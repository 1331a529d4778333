"""A decoder with LoRA that reads one context and many continuations in a single pass."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import peft
import torch
from peft.utils import TRANSFORMERS_MODELS_TO_LORA_TARGET_MODULES_MAPPING as USUAL_TARGETS
from safetensors import SafetensorError
from torch.utils.checkpoint import checkpoint

from geo_agents.backbone_settings import BackboneSettings
from geo_env import State
from geo_env.errors import ConfigError, StorageError
from geo_env.models.checkpoint import choose_device, loading, weight_type
from geo_env.models.networks import load_network, load_tokenizer, with_adapter

Tokens = list[int]

_ADAPTER = "default"  # PEFT stores an adapter of this name in the folder itself
_FULL, _SLIDING = "full_attention", "sliding_attention"
_LOGITS_AT_ONCE = 2**26  # 256 MB; all those of a long rewrite would take gigabytes


def with_lora(network: Any, settings: BackboneSettings) -> Any:
    """A PeftModel with new LoRA weights: on PEFT's usual layers, or on all linear ones."""
    lora = peft.LoraConfig(
        r=settings.lora_rank,
        lora_alpha=settings.lora_alpha,
        lora_dropout=settings.lora_dropout,
        target_modules=None if network.config.model_type in USUAL_TARGETS else "all-linear",
    )
    with loading(settings.model):
        return with_adapter(network, lora, _ADAPTER)


class Backbone(torch.nn.Module):
    """A language model whose own weights are frozen, with LoRA weights that learn."""

    def __init__(self, settings: BackboneSettings) -> None:
        super().__init__()
        self.device, self._name = choose_device(settings.device), settings.model
        self.tokenizer = load_tokenizer(settings.model)
        dtype = weight_type(self.device, settings.dtype, tuned=True)
        adapted = with_lora(load_network(settings.model, dtype, self.device), settings)
        self.lm = adapted.get_base_model()
        # Not as a module, whose parameters would then have a second name.
        self._save, self._lora = adapted.save_pretrained, adapted.peft_config[_ADAPTER]
        if settings.gradient_checkpointing and self.lm.supports_gradient_checkpointing:
            # The newer name, which the oldest transformers that we support may lack.
            newer = getattr(self.lm, "activation_checkpointing_enable", None)
            (newer or self.lm.gradient_checkpointing_enable)({"use_reentrant": False})
        self._config = self.lm.config.get_text_config()
        self.width: int = self._config.hidden_size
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

        The states are those of reading trunk + branch alone.
        """
        if len(branches) == 1:
            return [self._read_alone(trunk, branches[0])]
        kinds = set(getattr(self._config, "layer_types", None) or ())
        # A convolution or a recurrent state would carry one branch into the next.
        if kinds <= {_FULL, _SLIDING} and self.lm.is_backend_compatible():
            return self._read_packed(trunk, branches, kinds)
        return [checkpoint(self._read_alone, trunk, b, use_reentrant=False) for b in branches]

    def log_probabilities(self, trunk: Tokens, branches: Sequence[Tokens]) -> list[torch.Tensor]:
        """For each branch, the log-probability of each of its tokens after the trunk."""
        hidden = torch.cat([states[:-1] for states in self.read(trunk, branches)])
        targets = self._tensor([token for branch in branches for token in branch])
        rows = _LOGITS_AT_ONCE // self._config.vocab_size
        parts = zip(hidden.split(rows), targets.split(rows), strict=True)
        scores = [checkpoint(self._score, *part, use_reentrant=False) for part in parts]
        return list(torch.cat(scores).split([len(branch) for branch in branches]))

    def export(self, folder: Path) -> None:
        """Store LoRA as a PEFT adapter. The base model is only named."""
        local = Path(self._name).is_dir()
        self._lora.base_model_name_or_path = str(
            Path(self._name).resolve() if local else self._name
        )
        self._lora.task_type = "CAUSAL_LM"
        try:
            self._save(str(folder), selected_adapters=[_ADAPTER], save_embedding_layers=False)
            self.tokenizer.save_pretrained(folder)
        except (OSError, SafetensorError) as error:
            raise StorageError(
                f"Cannot write {folder}: {error}. Check space and permissions."
            ) from error

    def _read_alone(self, trunk: Tokens, branch: Tokens) -> torch.Tensor:
        return self._states(trunk + branch)[len(trunk) - 1 :].clone()

    def _read_packed(
        self, trunk: Tokens, branches: Sequence[Tokens], kinds: set[str]
    ) -> list[torch.Tensor]:
        """Every branch restarts at the trunk's end, and attends only to the trunk and to itself."""
        pieces = [trunk, *branches]
        owner = self._tensor([n for n, piece in enumerate(pieces) for _ in piece])
        restarted = (len(trunk) + i for branch in branches for i in range(len(branch)))
        positions = self._tensor([*range(len(trunk)), *restarted])
        visible = ((owner[:, None] == owner[None, :]) | (owner[None, :] == 0)).tril()
        mask: Any = self._mask(visible)
        if window := getattr(self._config, "sliding_window", None):
            near = self._mask(visible & (positions[None, :] > positions[:, None] - window))
            if _SLIDING in kinds:
                mask = {_FULL: mask, _SLIDING: near}
            elif not kinds:  # every layer has the window
                mask = near
        tokens = [token for piece in pieces for token in piece]
        hidden = self._states(tokens, attention_mask=mask, position_ids=positions[None])
        trunk_states, *branch_states = hidden.split([len(piece) for piece in pieces])
        return [torch.cat([trunk_states[-1:], states]) for states in branch_states]

    def _states(self, tokens: Tokens, **packing: Any) -> torch.Tensor:
        output = self.lm.get_decoder()(self._tensor(tokens)[None], use_cache=False, **packing)
        states: torch.Tensor = output.last_hidden_state[0]
        return states

    def _mask(self, visible: torch.Tensor) -> torch.Tensor:
        """As numbers to add, since the eager attention of Gemma 2 and gpt-oss misreads booleans."""
        mask = torch.zeros_like(visible, dtype=self.lm.dtype)
        return mask.masked_fill_(~visible, torch.finfo(mask.dtype).min)[None, None]

    def _score(self, hidden: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """With what Cohere, Granite and Gemma do to their logits after the last layer."""
        config, logits = self._config, self.lm.get_output_embeddings()(hidden).float()
        scale = (getattr(config, "logit_scale", 1) or 1) / getattr(config, "logits_scaling", 1)
        if scale != 1:
            logits = logits * scale
        if cap := getattr(config, "final_logit_softcapping", None):
            logits = cap * (logits / cap).tanh()
        return -torch.nn.functional.cross_entropy(logits, targets, reduction="none")

    def _tensor(self, values: list[int]) -> torch.Tensor:
        return torch.tensor(values, device=self.device)
