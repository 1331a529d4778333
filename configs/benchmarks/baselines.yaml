# Table 2: the paper's 14 baselines and AgenticGEO, in the training domain.
base: default
agents: [paper, agenticgeo]
