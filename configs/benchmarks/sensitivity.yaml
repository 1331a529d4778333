# Figure 1 and A.1.1: how much the choice of a seed matters, task by task.
base: default
agents: [seeds]
