"""Generation with transformers, on CUDA, MPS or the CPU."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
from transformers import Cache

from geo_env.errors import ModelError
from geo_env.models.checkpoint import weight_type
from geo_env.models.interface import Completion, Request
from geo_env.models.local import LocalModel
from geo_env.models.networks import load_network


class TransformersModel(LocalModel):
    """Decodes requests side by side, each with a random generator of its own.

    `transformers.generate` samples a whole batch from the global generator, and reads the
    prompt once for every sample. Hence this loop.
    """

    def __init__(
        self,
        name: str,
        context_length: int | None,
        device: torch.device,
        batch_size: int,
        dtype: str = "auto",
    ) -> None:
        super().__init__(name, context_length)
        self._device, self._batch_size = device, batch_size
        self._dtype = weight_type(device, dtype)
        self.identity = f"transformers/{device.type}/{self._dtype}/{self._replies_revision}"

    @cached_property
    def _network(self) -> Any:
        return load_network(self.name, self._dtype, self._device)

    def _generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]:
        for start in range(0, len(requests), self._batch_size):
            batch = requests[start : start + self._batch_size]
            try:
                completions = self._complete_batch(batch)
            except torch.OutOfMemoryError as error:
                raise ModelError(
                    f"{self.name} ran out of memory. Lower batch_size or context_length."
                ) from error
            yield from enumerate(completions, start)

    @torch.inference_mode()
    def _complete_batch(self, requests: Sequence[Request]) -> list[Completion]:
        prompts = [self._prompt_ids(request)[0] for request in requests]
        width = max(map(len, prompts))
        tokens = self._tensor([[0] * (width - len(p)) + p for p in prompts])
        mask = self._tensor([[0] * (width - len(p)) + [1] * len(p) for p in prompts])
        generators = [torch.Generator().manual_seed(request.seed) for request in requests]
        rows: list[list[list[int]]] = [[[] for _ in range(request.n)] for request in requests]
        # (request, sample) of each unfinished row, and the row of the last pass that it continues.
        live = [(i, j) for i, request in enumerate(requests) for j in range(request.n)]
        continues = [i for i, _ in live]
        memory: dict[str, Any] = {}
        while live:
            positions = (mask.cumsum(-1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            output = self._network(
                input_ids=tokens,
                attention_mask=mask,
                position_ids=positions,
                use_cache=True,
                logits_to_keep=1,
                **memory,
            )
            logits = output.logits[:, -1].float().cpu()
            if not logits.amax(-1).isfinite().all():
                raise ModelError(f"{self.name} overflows in {self._dtype}. Set dtype: float32.")
            for (i, j), row in zip(live, continues, strict=True):
                rows[i][j].append(sample_token(logits[row], requests[i].temperature, generators[i]))
            going = [
                k
                for k, (i, j) in enumerate(live)
                if rows[i][j][-1] not in self._end_ids and len(rows[i][j]) < requests[i].max_tokens
            ]
            live, kept = [live[k] for k in going], [continues[k] for k in going]
            memory = attention_cache(output)
            if kept != list(range(len(mask))):
                (cache,) = memory.values()
                cache.reorder_cache(self._tensor(kept))
                mask = mask[self._tensor(kept)]
            mask = torch.nn.functional.pad(mask, (0, 1), value=1)
            tokens = self._tensor([rows[i][j][-1:] for i, j in live])
            continues = list(range(len(live)))
        return [self._completion(len(p), r) for p, r in zip(prompts, rows, strict=True)]

    def _tensor(self, values: list[Any]) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.long, device=self._device)


def attention_cache(output: Any) -> dict[str, Any]:
    """The keyword argument that continues from `output`. Its name varies with the release."""
    return {name: value for name, value in output.items() if isinstance(value, Cache)}


def sample_token(logits: torch.Tensor, temperature: float, generator: torch.Generator) -> int:
    if temperature == 0:
        return int(logits.argmax())
    probabilities = (logits.float().cpu() / temperature).softmax(-1)
    return int(torch.multinomial(probabilities, 1, generator=generator))
