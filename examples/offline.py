"""Store an agent's episodes as a Minari data set, and load it. It needs the `minari` extra."""

import gymnasium as gym
import minari
import numpy as np

import geo_agents

NAME = "geo/edits/swap-v0"

if __name__ == "__main__":
    if NAME not in minari.list_local_datasets():
        env = gym.make("GEO-Edit-v0")
        geo_agents.export_minari(geo_agents.Swap(env), env, NAME, episodes=200)

    dataset = minari.load_dataset(NAME)
    gains = [episode.rewards.sum() for episode in dataset]
    print(f"Gain on {dataset.total_episodes} stored episodes: {100 * np.mean(gains):+.1f} points")
    print("Their environment:", dataset.recover_environment())
