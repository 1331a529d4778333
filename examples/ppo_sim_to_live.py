"""Train PPO in the simulator, then let the same policy rewrite a page on GEO-v0."""

import gymnasium as gym

import geo_agents
from geo_env.wrappers import VectorRegretLogger

if __name__ == "__main__":
    envs = VectorRegretLogger(gym.make_vec("GEO-Sim-v0", num_envs=64), "runs/ppo")
    agent = geo_agents.MaskablePPO(envs)
    geo_agents.train(agent, envs, episodes=20_000)
    envs.close()
    agent.save("runs/ppo")

    env = gym.make("GEO-v0", engine="calibrated", render_mode="ansi")
    observation, info = env.reset(seed=0)
    terminated = False
    while not terminated:
        observation, reward, terminated, truncated, info = env.step(agent.act(observation, info))
    print(env.render())
    print(f"Gain on this one task: {100 * (info['impression'] - info['baseline']):+.1f} points")
