# AgenticGEO's stages with real models, in a few minutes on two cores. Too small to conclude anything.
agent: agenticgeo
train_tasks: 2
validation_tasks: 1
test_tasks: 2
tasks_per_batch: 2
engine: extractive
# The same batch_size lets the generative engine share the rewriter's loaded model.
report_engine: {model: HuggingFaceTB/SmolLM2-360M-Instruct, max_tokens: 48, batch_size: 5}
rewriter: {batch_size: 5}
critic: {warmup_epochs: 20, epochs: 1}
evolution:
  iterations: 2
  parents: 2
  neural_children: 1
  symbolic_children: 3
  exploit: 2
  explore: 2
  critic_updates: 1
  evolver_updates: 1
archive: {pool_size: 12}
regret_every: 2
max_rewrites: 2
