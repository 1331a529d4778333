"""Put BM25 before the engine, and see what edits do to a page's rank. It needs `retrieval`."""

import gymnasium as gym

import geo_agents

if __name__ == "__main__":
    env = gym.make("GEO-Edit-v0", dataset="builtin-facts", split="test", retriever="bm25")
    agent = geo_agents.Swap(env)
    for task in range(5):
        observation, info = env.reset(options={"task": task})
        first_rank, terminated = info["rank"], False
        while not terminated:
            observation, reward, terminated, truncated, info = env.step(
                agent.act(observation, info)
            )
        gain = 100 * (info["impression"] - info["baseline"])
        print(f"Gain on {info['task_id']}: {gain:+.1f} points, rank {first_rank} to {info['rank']}")
