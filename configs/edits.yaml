# The edit world, from its packaged numbers. With a dataset it has texts, and takes any engine.
agent: racing
env: edit
budget: 20000
stop: positive
racing: {labelled_tasks: 100, rounds: 5000}
evolver: null
evolution: {iterations: 5000}
