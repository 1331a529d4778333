# Figure 4.
base: default
agents: [agenticgeo]
variants:
  offline_critic: {agent: agenticgeo, evolution: {critic_updates: 0}}
  no_archive: {agent: agenticgeo, planning: strategies}
  random_planning: {agent: agenticgeo, planning: evolver}
  # No cell fills up, nothing is too similar, and the gain alone ranks the elites.
  no_diversity:
    agent: agenticgeo
    archive: {cell_capacity: 1000000, max_similarity: 0.999999, pnd_weight: 0}
