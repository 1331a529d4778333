# A laptop's run: small models and the extractive engine.
agent: racing
engine: extractive
rewriter: {batch_size: 5}
racing: {rounds: 30}
regret_every: 3

# For agent=agenticgeo.
# The frozen backbone is read once, so more warm-up costs next to nothing.
critic: {warmup_epochs: 20, epochs: 1}
evolution:
  iterations: 15
  parents: 3
  neural_children: 1
  symbolic_children: 3
  exploit: 3
  explore: 3
  critic_updates: 1
  evolver_updates: 1
