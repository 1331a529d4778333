# The benchmark in docs/results.md, scaled to two cores.
# Give dataset, arenas.asqa.dataset and released_archive.
base: default
train_split: 0-199
test_split: 500-559
train_tasks: 30
agents: [paper, agenticgeo, released, random, best_fixed, planner, bandits, sb3]
train_env: sim
align_on_recording: true
evolution: {batch_size: 1}
autogeo: {tasks: 12, max_rules: 5, reply_tokens: 160}
sft: {tasks: 12, candidates: 2, epochs: 2}
# The simulator's critic has seen few chains, so only the paper's planner takes several steps.
max_rewrites: 1
variants:
  agenticgeo: {max_rewrites: 3}
  released: {max_rewrites: 3}
arenas:
  generative:
    engine: {model: HuggingFaceTB/SmolLM2-360M-Instruct, batch_size: 5, max_tokens: 48}
    samples: 2
    tasks: 30
    leading: 5
  asqa: {tasks: 30, leading: 5}
