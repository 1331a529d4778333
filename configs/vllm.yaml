# One OpenAI-compatible server, such as `vllm serve MODEL`, as both engine and rewriter.
agent: racing
engine: {model: "http://127.0.0.1:8000/v1", concurrency: 64}
rewriter: {model: "http://127.0.0.1:8000/v1", concurrency: 64}
racing: {rounds: 100}
# For agent=agenticgeo.
evolution: {iterations: 30}
