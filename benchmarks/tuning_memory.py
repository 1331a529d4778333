"""What gradient checkpointing saves in a tuning step, and what merging LoRA would lose.

python benchmarks/tuning_memory.py [--model NAME] [--words N]
"""

import argparse
import multiprocessing
import resource
import time

import torch
from peft.tuners.lora import LoraLayer

from geo_agents.rewriters import FineTuner, SFTSettings
from geo_agents.rewriters.sft import Example
from geo_env import load_tasks, seed_strategies
from geo_env.rewriting import RewriteRequest, RewriterSettings


def step(model: str, words: int, checkpointing: bool) -> tuple[float, float, float]:
    """The peak memory in GB, the seconds, and the part of the update that bfloat16 would lose."""
    text = " ".join(" ".join(task.document for task in load_tasks()).split()[:words])
    example = Example(RewriteRequest("A query", text, seed_strategies()[0], 0), text)
    settings = SFTSettings(
        model=model, device="cpu", epochs=1, gradient_checkpointing=checkpointing
    )
    tuner, started = FineTuner(settings, RewriterSettings()), time.process_time()
    list(tuner.fit([example]))
    seconds, peak = (
        time.process_time() - started,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    with torch.no_grad():
        layers = [layer for layer in tuner.modules() if isinstance(layer, LoraLayer)]
        weights = torch.cat([layer.weight.bfloat16().flatten() for layer in layers])
        update = torch.cat([layer.get_delta_weight("default").flatten() for layer in layers])
        unchanged = ((weights + update).bfloat16() == weights).float().mean().item()
    return peak * 1024 / 1e9, seconds, unchanged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--words", type=int, default=600)
    options = parser.parse_args()
    # A process for each, since a peak cannot be reset.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        plain, lean = (pool.apply(step, (options.model, options.words, on)) for on in (False, True))
    print(f"Peak memory: {lean[0]:.1f} GB against {plain[0]:.1f} ({lean[0] / plain[0]:.2f} times)")
    print(f"CPU time: {lean[1]:.0f} s against {plain[1]:.0f} ({lean[1] / plain[1]:.2f} times)")
    print(f"Merged into bfloat16, {lean[2]:.1%} of the tuned weights would stay as they were")


if __name__ == "__main__":
    main()
