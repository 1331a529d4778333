# The cheap agents. With --env GEO-Replay-v0 they need no model.
base: default
agents: [noop, random, seeds, best_fixed, planner, bandits]
