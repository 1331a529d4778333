"""One agent's learning curve in one synthetic world, for sample_efficiency.py."""

import numpy as np

from geo_agents import (
    Archive,
    ArchiveSettings,
    CoEvolution,
    EvolutionSettings,
    PooledCritic,
    Racing,
    RacingSettings,
    TabuPlanner,
)
from geo_agents.registry import find
from geo_agents.search.labelling import label
from geo_agents.search.planner import STOP_RULES
from geo_agents.search.ranking import mean_gains
from geo_env import FastCritic, GEOEnv
from geo_env.synthetic.noisy import World

# The paper's agent labels 30 tasks, and then makes Table 6's 100 iterations of 9 calls.
CALLS, SWITCH = list(range(50, 1201, 50)), 600
TRAINING_TASKS = 200


class Trial:
    """A world, with an environment on its training tasks and an episode on each other task."""

    def __init__(self, kind, seed):
        self.world, self.seed = World(kind, seed), seed
        self.env = self._open(self.world.tasks[:TRAINING_TASKS])
        # An agent sees a held-out task's baseline, with its noise, and no other call.
        test = self._open(self.world.tasks[TRAINING_TASKS:])
        self.held_out = test.rules.begin_many(range(len(test.tasks)), test.np_random).members
        if kind == "switching":
            self.world.switch(self.world.calls + SWITCH)

    def true_gain(self, choices):
        """The mean over the held-out tasks, given a strategy or None for each."""
        tasks = {}
        for episode, choice in zip(self.held_out, choices, strict=True):
            tasks.setdefault(choice, []).append(episode.state.task)
        gains = (self.world.true_gains(some, s).sum() for s, some in tasks.items() if s)
        return float(sum(gains) / len(choices))

    def align(self, tasks, archive):
        labels = label(self.env.evaluator, self.env.tasks[:tasks], self.env.pool, True)
        for seed, gain in mean_gains(labels).items():
            archive.add(seed, gain)
        return labels, FastCritic.fit_labels(labels, self.env.layout, seed=self.seed, cache=False)

    def planning(self, critic, archive, stop):
        states = [episode.state for episode in self.held_out]
        return lambda: TabuPlanner(critic, STOP_RULES[stop]).choose(states, archive.pool())

    def _open(self, tasks):
        models = {"engine": self.world, "rewriter": self.world, "cache": False}
        env = GEOEnv(tasks, encoder="geo_env.synthetic.noisy:WordEncoder", max_rewrites=1, **models)
        env.evaluator.restart(self.seed)
        return env


# Each of these returns a learning step, the most calls that it makes, and the agent's choices.
def agenticgeo(trial, labelled_tasks=30, **changes):
    archive, settings = Archive(), {"symbolic_children": 6} | changes
    labels, critic = trial.align(labelled_tasks, archive)
    rng = np.random.default_rng(trial.seed)
    loop = CoEvolution(trial.env, archive, critic, None, EvolutionSettings(**settings), rng, labels)
    return loop.iterate, 9, trial.planning(critic, archive, "marginal")


def pooled_agenticgeo(trial):
    """The paper's loop with racing's critic, to tell the critic's part from the search's."""
    archive = Archive()
    labels, prior = trial.align(30, archive)
    critic, rng = PooledCritic.over(prior), np.random.default_rng(trial.seed)
    critic.learn(labels)
    settings = EvolutionSettings(symbolic_children=6, critic_updates=0)
    loop = CoEvolution(trial.env, archive, critic, None, settings, rng, labels)

    def iterate():
        critic.observe(loop.iterate().measured)
        critic.retain(archive.strategies())

    return iterate, 9, trial.planning(critic, archive, "marginal")


def racing(trial, **changes):
    archive, settings = Archive(ArchiveSettings(pnd_weight=0)), RacingSettings(**changes)
    labels, prior = trial.align(settings.labelled_tasks, archive)
    loop = Racing(trial.env, archive, prior, settings, np.random.default_rng(trial.seed), labels)
    return loop.race, 1 + settings.entrants, trial.planning(loop.critic, archive, "once")


def bandit(trial, kind):
    env = trial.env
    agent, actions = find(kind).agent_type(env, seed=trial.seed), [None, *env.pool]
    tasks = np.random.default_rng(trial.seed)

    def episode():
        observation, info = env.reset(options={"task": int(tasks.integers(len(env.tasks)))})
        action = agent.explore(observation, info)
        after, reward, *_ = env.step(action)
        agent.update(observation, action, reward, after, True)

    def choose():
        return [actions[agent.act(e.observation(), e.info())] for e in trial.held_out]

    return episode, 2, choose


def curve(make, changes, kind, seed, budget=CALLS[-1]):
    """The true held-out gain at each of CALLS. It is 0 until the offline labels are paid for."""
    trial = Trial(kind, seed)
    step, cost, choose = make(trial, **changes)
    tally, gains = trial.env.evaluator.tally, []
    for calls in (calls for calls in CALLS if calls <= budget):
        while tally.engine_calls + cost <= calls:
            step()
        gains.append(trial.true_gain(choose()) if tally.engine_calls <= calls else 0.0)
    return gains
