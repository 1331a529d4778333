# Racing against AgenticGEO: both get the built-in recording, the fast critic and 33 rounds of 9 calls.
# Give dataset.
base: default
train_split: 0-199
test_split: 500-599
validation_tasks: 0
agents: [racing, agenticgeo, best_fixed, bandits]
variants:
  no_specialists: {agent: racing, racing: {specialists: 0}}
train_env: sim
align_on_recording: true
critic_class: fast
racing: {rounds: 33}
evolution: {iterations: 33, parents: 4, exploit: 4, explore: 4, batch_size: 1}
regret_every: 100
max_rewrites: 1
