# The edit benchmark with the texts, so that AgenticGEO's language models can take part. They
# spend only a small part of the budget, since an iteration takes them seconds.
# geo benchmark benchmarks/msmarco_edits.yaml dataset=DATA/msmarco_facts.jsonl --out DIR
base: edits
train_split: 0-399
test_split: 500-699
train_tasks: 100
validation_tasks: 0
evaluations: 0
agents: [swap, seeds]
reference: swap
variants:
  agenticgeo_lm:
    agent: agenticgeo
    critic_class: lm
    critic: {warmup_epochs: 20, epochs: 1, document_tokens: 64}
    evolver: {document_tokens: 32}
    evolution: {iterations: 25, parents: 3, critic_updates: 1, evolver_updates: 1}
