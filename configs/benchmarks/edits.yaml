# Every kind of agent in the edit world, on equal budgets. It needs no model.
base: edits
seeds: 5
agents: [random, most_relevant, swap, seeds, bandits, sb3, agenticgeo, racing]
reference: swap
