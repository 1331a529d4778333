"""A default engine call on the CPU, beside plain transformers.generate on the same tokens.

The baseline gets the engine's prompt, and writes as many answers, each of the engine's mean
answer length. Loading the weights is timed on neither side.
"""

import argparse
import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from geo_env import load_tasks
from geo_env.engines import EngineRequest, GenerativeEngine, GenerativeSettings
from geo_env.models import DEFAULT_MODEL, CallCache, ModelClient, open_model
from geo_env.models.local import chat_prompt


class RecordingClient(ModelClient):
    def read(self, requests, reader):
        def record(position, completion):
            self.last = requests[position], completion
            return reader(position, completion)

        return super().read(requests, record)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--calls", type=int, default=3)
    options = parser.parse_args()

    settings = GenerativeSettings(model=options.model, device="cpu")
    client = RecordingClient(open_model(settings), CallCache(False))
    engine = GenerativeEngine(client, settings)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    plain = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    engine.answer([EngineRequest("What is this?", ("A warm-up.", "A test."), 1, 0)])
    plain.generate(**tokenizer("A warm-up.", return_tensors="pt"), max_new_tokens=2)

    ours = theirs = 0.0
    for task in load_tasks()[: options.calls]:
        started = time.perf_counter()
        engine.answer([EngineRequest(task.query, task.sources, engine.default_samples, 0)])
        ours += time.perf_counter() - started

        request, completion = client.last
        length = completion.reply_tokens // request.n
        prompt = chat_prompt(tokenizer, request)
        inputs = tokenizer(prompt, add_special_tokens=False, return_tensors="pt")
        started = time.perf_counter()
        plain.generate(
            **inputs,
            do_sample=True,
            temperature=request.temperature,
            num_return_sequences=request.n,
            min_new_tokens=length,
            max_new_tokens=length,
        )
        theirs += time.perf_counter() - started
        print(f"prompt of {completion.prompt_tokens} tokens, {request.n} answers of {length}")

    print(f"transformers.generate  {theirs / options.calls:.1f} s a call")
    print(f"default engine         {ours / options.calls:.1f} s a call")
    print(f"{theirs / ours:.1f}x")


if __name__ == "__main__":
    main()
