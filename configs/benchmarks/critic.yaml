# Table 4: how the critic ranks the nine seeds on held-out tasks, before and after co-evolution.
base: default
agents: [seeds, agenticgeo]
variants:
  aligned_only: {agent: agenticgeo, evolution: {iterations: 0}}
