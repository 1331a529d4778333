# All of AgenticGEO choosing among the owner's facts, in a few minutes on two cores.
agent: agenticgeo
dataset: builtin-facts
engine: calibrated
rewriter: editor
train_tasks: 24
validation_tasks: 4
test_tasks: 40
stop: positive
# The frozen backbone is read once, so more warm-up costs next to nothing.
critic: {warmup_epochs: 20, epochs: 1, document_tokens: 48}
evolver: {document_tokens: 32}
evolution:
  iterations: 4
  parents: 2
  neural_children: 2
  symbolic_children: 3
  exploit: 3
  explore: 2
  critic_updates: 1
  evolver_updates: 1
regret_every: 2
