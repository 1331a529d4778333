# The paper's two sweeps on edit rules. They need the texts, as the packaged tasks end at 3 edits.
# geo benchmark benchmarks/msmarco_sweeps.yaml dataset=DATA/msmarco_facts.jsonl --out DIR
base: edits
env: live
engine: calibrated
rewriter: editor
train_split: 0-399
test_split: 500-699
train_tasks: 100
validation_tasks: 0
evaluations: 0
budget: 3000
seeds: 3
agents: []
fidelity: null
sweeps:
  max_rewrites: [1, 2, 3, 4, 5]
  archive.capacity: [5, 15, 25, 35, 50]
reference: max_rewrites=3
