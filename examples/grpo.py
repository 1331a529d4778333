"""Tune a rewriter with GRPO, paid by the calibrated engine and fined for unfaithful pages.

It needs the `grpo` extra. The result is a LoRA adapter, which serves as `rewriter=FOLDER`.
"""

import argparse

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers.trainer_utils import get_last_checkpoint
from trl import GRPOConfig, GRPOTrainer

from geo_env import TextReward

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=72, help="72 is one pass over the tasks")
    parser.add_argument("--tokens", type=int, default=160, help="the longest page")
    parser.add_argument("--bf16", action="store_true", help="faster where the hardware has it")
    parser.add_argument("--out", default="runs/grpo")
    options = parser.parse_args()

    fidelity = {"action": "penalise", "bertscore": None}
    reward = TextReward(
        dataset="builtin-facts", split="train", engine="calibrated", fidelity=fidelity
    )
    settings = GRPOConfig(
        output_dir=options.out,
        max_steps=options.steps,
        per_device_train_batch_size=2,  # eight at once take 11 GB
        gradient_accumulation_steps=4,
        num_generations=4,
        max_completion_length=options.tokens,
        temperature=0.7,
        learning_rate=3e-4,
        lr_scheduler_type="constant",
        use_cpu=not torch.cuda.is_available(),
        bf16=options.bf16,
        model_init_kwargs={"dtype": "bfloat16" if options.bf16 else "float32"},
        activation_checkpointing=False,
        logging_steps=1,
        save_steps=4,
        save_total_limit=1,
        report_to="tensorboard",
    )
    trainer = GRPOTrainer(
        model=options.model,
        reward_funcs=reward,
        args=settings,
        train_dataset=Dataset.from_list(reward.rows()),
        peft_config=LoraConfig(r=16, lora_alpha=32, target_modules="all-linear"),
    )
    trainer.train(resume_from_checkpoint=get_last_checkpoint(options.out))
    trainer.save_model()
    rewards = [row["reward"] for row in trainer.state.log_history if "reward" in row][-20:]
    print(f"Gain on training tasks, less fines: {100 * sum(rewards) / len(rewards):+.1f} points")
