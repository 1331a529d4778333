# The edit world, from its packaged numbers. With a dataset it has texts, and takes any engine.
agent: racing
env: edit
# The budget ends the rounds and the iterations.
budget: 20000
stop: positive
racing: {labelled_tasks: 100, rounds: 100000}

# For agent=agenticgeo, with no language model. The preset `quick` has both of them.
critic_class: fast
evolver: null
evolution: {iterations: 100000, centre_gains: true}
