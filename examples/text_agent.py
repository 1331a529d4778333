"""An agent that writes the new document itself. Put your language model in `act`."""

import gymnasium as gym

import geo_agents
from geo_training.results.statistics import estimate


class LeadWithTheQuery:
    def act(self, observation, info):
        query, document = observation["query"], observation["document"]
        return f"{query.rstrip('?')}: {document}"


env = gym.make("GEO-Text-v0", engine="calibrated", split="test", max_rewrites=1)
gains = geo_agents.evaluate(LeadWithTheQuery(), env)
print(f"Gain on {len(gains)} test tasks: {estimate(gains).points()} points")
