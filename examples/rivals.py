"""See how a gain falls as rivals adopt the same policy. It needs the `multiagent` extra."""

import gymnasium as gym
import numpy as np

import geo_agents
import geo_env

if __name__ == "__main__":
    swap = geo_agents.Swap(gym.make("GEO-Edit-v0"))
    env = geo_env.parallel_env(split="test")
    for adopters in range(5):
        gains = []
        for task in range(len(env.tasks)):
            observations, infos = env.reset(seed=task, options={"task": task})
            owner = env.agents[env.task.target]
            editing = [owner, *[agent for agent in env.agents if agent != owner][:adopters]]
            while env.agents:
                actions = {
                    agent: swap.act(observations[agent], infos[agent]) if agent in editing else 0
                    for agent in env.agents
                }
                observations, rewards, terminated, truncated, infos = env.step(actions)
            gains.append(infos[owner]["impression"] - infos[owner]["baseline"])
        print(
            f"Gain on {len(gains)} tasks with {adopters} rivals: {100 * np.mean(gains):+.1f} points"
        )
