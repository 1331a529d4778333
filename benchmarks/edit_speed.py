"""Steps a second of GEO-Edit-v0 beside CartPole, alone and with 1,024 environments."""

import gymnasium as gym
from simulator_speed import ENVS, single_rate, start_seconds, vector_rate


def main() -> None:
    print(f"from a new process to the first step: {start_seconds('GEO-Edit-v0'):.1f} s")
    rates = {
        "alone": lambda name: single_rate(gym.make(name)),
        f"with {ENVS}": lambda name: vector_rate(gym.make_vec(name, ENVS)),
    }
    for form, rate in rates.items():
        cartpole, ours = rate("CartPole-v1"), rate("GEO-Edit-v0")
        print(f"{form}: {ours:,.0f} steps/s, CartPole-v1 {cartpole:,.0f}, {ours / cartpole:.3f}x")


if __name__ == "__main__":
    main()
