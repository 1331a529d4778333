# The edit world, from its packaged numbers. With a dataset it has texts, and takes any engine.
agent: racing
env: edit
budget: 10000
stop: positive
racing: {labelled_tasks: 100, rounds: 2000}
evolver: null
evolution: {iterations: 2000}
