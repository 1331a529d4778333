"""Play policies on held-out tasks, and score them on samples that no choice has seen."""

from collections.abc import Callable, Sequence

from geo_env import Evaluator, State, Strategy, Task

# The next strategy for each state, or None to stop.
Policy = Callable[[Sequence[State]], Sequence[Strategy | None]]


def do_nothing(states: Sequence[State]) -> list[Strategy | None]:
    return [None] * len(states)


def apply_once(strategy: Strategy) -> Policy:
    return lambda states: [None if state.applied else strategy for state in states]


def play(
    evaluator: Evaluator, tasks: Sequence[Task], policy: Policy, max_rewrites: int, seed: int
) -> list[tuple[State, State]]:
    """Each task's first and last state, with all episodes advancing together.

    The draws restart, so every policy meets the same baselines and the same random numbers.
    The last text is measured afresh even if it is unchanged, which shows the noise floor.
    """
    evaluator.restart(seed)
    first = evaluator.start(tasks, with_features=False)
    last = rewrite(evaluator, first, policy, max_rewrites)
    return list(zip(first, evaluator.measure(last, "report"), strict=True))


def rewrite(
    evaluator: Evaluator, starts: Sequence[State], policy: Policy, max_rewrites: int
) -> list[State]:
    """Where the policy takes each state. The engine is not asked."""
    states = list(starts)
    running = list(range(len(states)))
    for _ in range(max_rewrites):
        choices = policy([states[i] for i in running])
        moves = {i: choice for i, choice in zip(running, choices, strict=True) if choice}
        outcomes = evaluator.rewrite([(states[i], choice) for i, choice in moves.items()])
        running = list(moves)
        for i, outcome in zip(running, outcomes, strict=True):
            states[i] = outcome.state
    return states
