dataset: tasks.jsonl
train_tasks: 3
test_tasks: 2
engine: scripted:noisy_engine
rewriter: scripted:SigningRewriter
metric: word
cache: false
regret_every: 2
racing: {rounds: 2, labelled_tasks: 2, entrants: 2, moves: 1}
critic: {model: model, lora_rank: 1, head_width: 4}
evolver: {model: model, lora_rank: 1, phrase_tokens: 2}
evolution: {iterations: 3, parents: 2, exploit: 2, explore: 1}
archive: {capacity: 10, pool_size: 10}
