# Tables 2 and 3: the same agents on an unseen domain, and before another engine.
base: default
agents: [paper, agenticgeo]
arenas:
  unseen: {dataset: e-commerce, split: test, tasks: 30}
  other_engine:
    engine: {model: HuggingFaceTB/SmolLM2-360M-Instruct, batch_size: 5}
    leading: 5
