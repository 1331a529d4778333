# Table 6 and section 5.1 of the AgenticGEO paper. Data and models stay at the small defaults:
# set dataset, engine, rewriter, critic.model and evolver.model for the paper's own.
samples: 5
critic:
  regression_weight: 0.2
  warmup_epochs: 1
  epochs: 2
  batch_size: 2
  learning_rate: 0.001
  lora_rank: 16
  lora_alpha: 32
  lora_dropout: 0.05
evolver:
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
