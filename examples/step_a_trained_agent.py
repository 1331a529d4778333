"""Load the agent of a run, and step it through one held-out task: pass the run's folder."""

import sys

import gymnasium as gym

import geo_agents

run = sys.argv[1] if len(sys.argv) > 1 else "runs/demo"
agent = geo_agents.load(run)
env = gym.make("geo_env:GEO-v0", strategies=run, split="test", render_mode="ansi")

obs, info = env.reset(seed=0)
print(env.render())
terminated = False
while not terminated:
    obs, reward, terminated, truncated, info = env.step(agent.act(obs, info))
print(env.render())
