# Figure 6: gain against engine calls, offline labels included.
base: default
agents: [best_fixed]
sweeps:
  evolution.iterations: [0, 10, 25, 50, 100]
