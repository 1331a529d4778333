# Where the elites are, by strategy type and output format.
base: default
agents: [agenticgeo]
