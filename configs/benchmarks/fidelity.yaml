# Figure 7: BERTScore, and the fidelity check, against gain.
base: default
agents: [seeds, autogeo, agenticgeo]
