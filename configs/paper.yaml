# Section 5.1 and Table 6 of the AgenticGEO paper. It needs GPUs for critic and evolver, and
# `vllm serve Qwen/Qwen2.5-32B-Instruct`. See docs/guides/vllm.md, and try --dry-run first.
# The paper states no sampling, so that follows its authors' code: top_p is 1, answers have up to
# 1024 tokens at a temperature of 0.5, and rewrites are greedy.
agent: agenticgeo
dataset: geo-bench
engine:
  model: http://127.0.0.1:8000/v1
  served_model: Qwen/Qwen2.5-32B-Instruct
  concurrency: 64
  max_tokens: 1024
rewriter:
  model: http://127.0.0.1:8000/v1
  served_model: Qwen/Qwen2.5-32B-Instruct
  concurrency: 64
  temperature: 0
samples: 5
# Layer 17 is the one that BERTScore's authors chose for this model.
fidelity: {action: report, bertscore: FacebookAI/roberta-large, bertscore_layer: 17}
critic:
  model: Qwen/Qwen2.5-1.5B
  regression_weight: 0.2
  warmup_epochs: 1
  epochs: 2
  batch_size: 2
  learning_rate: 0.001
  lora_rank: 16
  lora_alpha: 32
  lora_dropout: 0.05
evolver:
  model: Qwen/Qwen2.5-7B-Instruct
  gradient_checkpointing: true
  awr_temperature: 1.0
  learning_rate: 0.0002
  lora_rank: 16
  lora_alpha: 32
  lora_dropout: 0.05
archive:
  pnd_weight: 0.3
  cell_capacity: 3
  max_similarity: 0.9
  pool_size: 25
evolution:
  iterations: 100
  exploit: 4
  explore: 4
  sibling_weight: 0.8
  batch_size: 2
stop: marginal
max_rewrites: 3
