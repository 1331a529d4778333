"""Steps a second of GEO-Sim-v0, alone and in its vector form, and growth with the tasks."""

import copy
import subprocess
import sys
import time
import tracemalloc
from dataclasses import replace

import gymnasium as gym
import numpy as np

from geo_env import FastCritic, SimEnv, load_recording

SECONDS = 3
ENVS = 1024


def rate(step, steps_a_call=1):
    for seconds in (1, SECONDS):  # the first round warms up
        started, calls = time.perf_counter(), 0
        while (spent := time.perf_counter() - started) < seconds:
            step(calls)
            calls += 1
    return calls * steps_a_call / spent


def single_rate(env):
    actions = np.random.default_rng(0).integers(env.action_space.n, size=4096).tolist()
    env.reset(seed=0)

    def step(call):
        if any(env.step(actions[call % len(actions)])[2:4]):
            env.reset()

    return rate(step)


def vector_rate(envs):
    actions = np.random.default_rng(0).integers(envs.single_action_space.n, size=(64, ENVS))
    envs.reset(seed=0)
    return rate(lambda call: envs.step(actions[call % len(actions)]), ENVS)


def start_seconds(name):
    script = f"import gymnasium, geo_env; e = gymnasium.make({name!r}); e.reset(); e.step(1)"
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], check=True)
    return time.perf_counter() - started


def cost(copies):
    """Seconds and bytes to open the simulator and play every task, on copies of the tasks."""
    recording = load_recording().select("train")
    tasks = [
        replace(recorded, task=replace(recorded.task, id=f"{recorded.task.id}-{n}"))
        for n in range(copies)
        for recorded in recording.tasks
    ]

    def play():
        env = SimEnv(recording=replace(recording, tasks=tasks), critic=FastCritic.load())
        for task in range(len(tasks)):
            env.reset(options={"task": task})
            env.step(1)

    started = time.perf_counter()
    play()
    seconds = time.perf_counter() - started
    tracemalloc.start()
    play()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak])


def new_task_seconds(max_rewrites):
    env, started = SimEnv(max_rewrites=max_rewrites), time.perf_counter()
    for task in range(20):
        env.reset(options={"task": task})
        for action in range(max_rewrites):
            env.step(1 + action)
    return (time.perf_counter() - started) / 20


def main() -> None:
    for name in ("GEO-Sim-v0", "GEO-Replay-v0"):
        print(f"{name}, from a new process to the first step  {start_seconds(name):.1f} s")
    env = gym.make("GEO-Sim-v0")
    cartpole, alone = single_rate(gym.make("CartPole-v1")), single_rate(env)
    print(f"CartPole-v1                  {cartpole:>10,.0f} steps/s")
    print(f"GEO-Sim-v0                   {alone:>10,.0f} steps/s, {alone / cartpole:.2f}x")
    # The copies share their filled tables, which favours the baseline.
    looped = vector_rate(gym.vector.SyncVectorEnv([lambda: copy.copy(env.unwrapped)] * ENVS))
    native = vector_rate(gym.make_vec("GEO-Sim-v0", ENVS))
    print(f"SyncVectorEnv of {ENVS}        {looped:>10,.0f} steps/s")
    print(f"native vector form of {ENVS}   {native:>10,.0f} steps/s, {native / looped:.0f}x")
    first = {count: new_task_seconds(count) for count in (3, 4, 5, 6)}
    for count, seconds in first.items():
        print(
            f"a new task, max_rewrites={count}   {1e3 * seconds:.1f} ms, {seconds / first[3]:.1f}x"
        )
    seconds, memory = cost(10) / cost(1)
    print(f"ten times the tasks          {seconds:.1f}x the time, {memory:.1f}x the memory")


if __name__ == "__main__":
    main()
