"""An agent of your own, trained on the replay with its regret in TensorBoard."""

import gymnasium as gym
import numpy as np

import geo_agents
from geo_env.wrappers import VectorRegretLogger
from geo_training.results.statistics import estimate


class EpsilonGreedy:
    """Keeps each action's mean reward, apart for pages that are cited little and much."""

    def __init__(self, actions: int) -> None:
        self.totals, self.counts = np.zeros((2, actions)), np.ones((2, actions))
        self.rng = np.random.default_rng(0)

    def act(self, observation, info):
        return int((self.totals / self.counts)[int(observation[-1] > 0.2)].argmax())

    def explore(self, observation, info):
        if self.rng.random() < 0.1:
            return int(self.rng.choice(np.flatnonzero(info["action_mask"])))
        return self.act(observation, info)

    def update(self, observation, action, reward, next_observation, ended):
        self.totals[int(observation[-1] > 0.2), action] += reward
        self.counts[int(observation[-1] > 0.2), action] += 1


envs = VectorRegretLogger(gym.make_vec("GEO-Replay-v0", num_envs=16), "runs/custom")
agent = EpsilonGreedy(envs.single_action_space.n)
geo_agents.train(agent, envs, episodes=10_000)
envs.close()

gains = geo_agents.evaluate(agent, gym.make("GEO-Replay-v0", split="test"))
print(f"Gain on {len(gains)} test tasks: {estimate(gains).points()} points")
