# Tables 2 and 3 at the paper's size. Serve its first engine on port 8000, and its second on 8001.
base: paper
seeds: 5
agents: [paper, agenticgeo]
sft: {candidates: 1}  # greedy rewrites are all alike
arenas:
  e_commerce: {dataset: e-commerce, split: test}
  llama:
    engine:
      model: http://127.0.0.1:8001/v1
      served_model: meta-llama/Llama-3.3-70B-Instruct
      concurrency: 64
