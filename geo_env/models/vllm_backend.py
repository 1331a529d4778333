"""Generation with vLLM in this process: the `vllm` extra."""

import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from geo_env.errors import ConfigError, ModelError
from geo_env.hashing import fingerprint
from geo_env.models.interface import Completion, Request
from geo_env.models.local import LocalModel
from geo_env.models.settings import VLLM_PACING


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
        self.identity = f"vllm/{self.revision}/{fingerprint(shaping)}"
        self._options = options
        self._in_use = threading.Lock()

    @cached_property
    def _llm(self) -> Any:
        import vllm
        from vllm.exceptions import VLLMError

        try:
            return vllm.LLM(self.name, max_model_len=self.context_length, **self._options)
        except (OSError, RuntimeError, TypeError, ValueError, VLLMError) as error:
            raise ModelError(
                f"vLLM cannot load {self.name}: {error}\nCheck its log and the `vllm` settings. "
                "If memory ran out, lower context_length or raise vllm.tensor_parallel_size."
            ) from error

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
                    engine.add_request(name, prompt, self._sampling(requests[i]))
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
            # It may have stopped on an end token that only its generation config names.
            ending = self._end_ids[:1] if sample.finish_reason == "stop" else []
            rows.append([*sample.token_ids, *ending])
        return self._completion(prompt_length, rows * (request.n // len(rows)))
