"""Generation with vLLM in this process: the `vllm` extra."""

import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from geo_env.errors import ConfigError, ModelError
from geo_env.hashing import fingerprint
from geo_env.models.adapters import adapter_settings, lineage
from geo_env.models.interface import Completion, Request
from geo_env.models.local import LocalModel
from geo_env.models.settings import VLLM_PACING

_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # vLLM takes no other max_lora_rank above 1


class VLLMModel(LocalModel):
    """Hands vLLM all requests at once. `options` are further arguments of `vllm.LLM`."""

    def __init__(self, name: str, context_length: int | None, options: Mapping[str, Any]) -> None:
        if not find_spec("vllm"):
            raise ConfigError(
                "backend: vllm needs vLLM. Install geo-gym with its extra, as in "
                "pip install '.[vllm]', or run `vllm serve` and give its URL as the model."
            )
        super().__init__(name, context_length)
        shaping = {key: value for key, value in options.items() if key not in VLLM_PACING}
        self.identity = f"vllm/{self._replies_revision}/{fingerprint(shaping)}"
        self._base, self._adapters = lineage(name)
        self._options = self._lora_options() | dict(options)
        self._in_use = threading.Lock()

    @cached_property
    def _llm(self) -> Any:
        import vllm
        from vllm.exceptions import VLLMError

        try:
            return vllm.LLM(self._base, max_model_len=self.context_length, **self._options)
        except (OSError, RuntimeError, TypeError, ValueError, VLLMError) as error:
            raise ModelError(
                f"vLLM cannot load {self.name}: {error}\nCheck its log and the `vllm` settings. "
                "If memory ran out, lower context_length or raise vllm.tensor_parallel_size."
            ) from error

    def _lora_options(self) -> dict[str, Any]:
        if not self._adapters:
            return {}
        if len(self._adapters) > 1:
            raise ConfigError(
                f"{self.name} is an adapter on top of another, and vLLM applies only one. Set "
                "backend: transformers."
            )
        stored = adapter_settings(self._adapters[0])
        rank = max([stored.get("r", 8), *(stored.get("rank_pattern") or {}).values()])
        fitting = next((allowed for allowed in _LORA_RANKS if allowed >= rank), rank)
        return {"enable_lora": True, "max_lora_rank": fitting}

    @cached_property
    def _lora(self) -> Any:
        from vllm.lora.request import LoRARequest

        return LoRARequest("adapter", 1, str(self._adapters[0])) if self._adapters else None

    def _generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]:
        from vllm.exceptions import VLLMError

        prompts = [self._prompt_ids(request)[0] for request in requests]
        pending = {uuid.uuid4().hex: position for position in range(len(requests))}
        # Stepped from here, since `LLM.generate` returns nothing until the last reply is done.
        with self._in_use:
            engine = self._llm.llm_engine
            try:
                for name, i in pending.items():
                    prompt = {"prompt_token_ids": prompts[i]}
                    sampling = self._sampling(requests[i])
                    engine.add_request(name, prompt, sampling, lora_request=self._lora)
                while pending:
                    for output in engine.step():
                        if output.finished and output.request_id in pending:
                            i = pending.pop(output.request_id)
                            yield i, self._read(output, requests[i], len(prompts[i]))
            except (RuntimeError, ValueError, VLLMError) as error:
                raise ModelError(f"vLLM failed on {self.name}: {error}. Check its log.") from error
            finally:
                if pending:
                    engine.abort_request(list(pending))

    def _sampling(self, request: Request) -> Any:
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        return SamplingParams(
            n=request.n if request.temperature else 1,  # it refuses several greedy samples
            temperature=request.temperature,
            max_tokens=request.max_tokens,
            seed=request.seed,
            stop_token_ids=self._end_ids,
            detokenize=False,
            output_kind=RequestOutputKind.FINAL_ONLY,
        )

    def _read(self, output: Any, request: Request, prompt_length: int) -> Completion:
        rows = []
        for sample in output.outputs:
            if sample.finish_reason in ("abort", "error"):
                raise RuntimeError(f"a reply ended with {sample.finish_reason!r}")
            # It may leave out the token that it stopped on.
            ending = self._end_ids[:1] if sample.finish_reason == "stop" else []
            rows.append([*sample.token_ids, *ending])
        return self._completion(prompt_length, rows * (request.n // len(rows)))
