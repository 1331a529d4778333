"""Held-out gain against engine calls in three synthetic worlds: racing, AgenticGEO and a bandit.

Racing was tuned on world seeds below 100, and this reports on those from 1000 up. The last line
is the least of the worlds' ratios of calls at equal gain. Curves that `--curves` already holds
are not run again, so by default it prints the committed ones; name a new file to run them all.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the matrices are small, and the workers many

import numpy as np
from efficiency_runs import CALLS, SWITCH, agenticgeo, bandit, curve, pooled_agenticgeo, racing
from matplotlib import pyplot

from geo_env.storage import read_versioned, write_versioned
from geo_env.synthetic.noisy import KINDS
from geo_training.results.statistics import estimate, paired_difference

FORMAT, FIRST_SEED = ("geo-efficiency-curves", 1), 1000
AGENTS = {
    "racing": (racing, {}),
    "agenticgeo": (agenticgeo, {}),
    "agenticgeo, centred": (agenticgeo, {"centre_gains": True}),
    "linucb": (bandit, {"kind": "linucb"}),
    "thompson": (bandit, {"kind": "thompson"}),
}
# Each is compared with racing in some worlds, at so many calls.
_EARLY = ("steady", "interacting"), 400
ABLATIONS = {
    "One entrant a task": (racing, {"entrants": 1}, *_EARLY),
    "No pooling over traits": (racing, {"spreads": {"trait": 0, "strategy": 0.05}}, *_EARLY),
    "Normal priors": (racing, {"spreads": {"tails": None}}, *_EARLY),
    "No Thompson sampling": (racing, {"boldness": 0}, *_EARLY),
    "No specialists": (racing, {"specialists": 0}, *_EARLY),
    "No discounting": (racing, {"alarm": None}, ("switching",), 900),
    "AgenticGEO with the pooled critic": (pooled_agenticgeo, {}, ("steady", "interacting"), 1200),
}


def gather(path, jobs, workers):
    """Each job's curve, by its name, world and seed. The file grows as they end."""
    curves = {}
    if path.exists():
        with read_versioned(path, *FORMAT) as saved:
            curves = saved["curves"]
    with ProcessPoolExecutor(workers) as pool:
        running = {key: pool.submit(job) for key, job in jobs.items() if key not in curves}
        for key, future in running.items():
            curves[key] = " ".join(f"{gain:.4f}" for gain in future.result())
            write_versioned(path, *FORMAT, {"curves": curves})
    return {key: [float(gain) for gain in text.split()] for key, text in curves.items()}


def calls_to_reach(gains, target, start):
    """From `start` until the mean curve is at the target for good, by linear interpolation."""
    calls = np.array([start, *(calls for calls in CALLS if calls > start)])
    gains = np.append(-1.0, gains[1 - len(calls) :])
    last = np.flatnonzero(gains < target)[-1]
    if last == len(calls) - 1:
        return np.inf
    return np.interp(target, gains[last : last + 2], calls[last : last + 2]) - start


def ratio(ours, theirs, start):
    """Their calls over ours, at their final gain. A row is a seed's curve."""
    return (CALLS[-1] - start) / calls_to_reach(ours.mean(axis=0), theirs[:, -1].mean(), start)


def print_curves(kind, runs):
    shown = [100, 200, 300, 400, 600, 700, 800, 1000, 1200]
    print(f"\n| {kind} | {' | '.join(map(str, shown))} |\n|{'---|' * (1 + len(shown))}")
    for name, gains in runs.items():
        cells = [f"{100 * gains[:, CALLS.index(calls)].mean():+.1f}" for calls in shown[:-1]]
        print(f"| {name} | {' | '.join(cells)} | {estimate(gains[:, -1].tolist()).points()} |")


def print_ratio(kind, runs):
    """Against whichever setting of AgenticGEO ends higher."""
    papers = [name for name in runs if name.startswith("agenticgeo")]
    rival = max(papers, key=lambda name: runs[name][:, -1].mean())
    ours, theirs = runs["racing"], runs[rival]
    centring = paired_difference(*(runs[name][:, -1].tolist() for name in reversed(papers)))
    print(f"\nCentred gains change AgenticGEO's final gain by {centring.points()}.")
    start = SWITCH if kind == "switching" else 0
    resamples = np.random.default_rng(0).integers(len(ours), size=(2000, len(ours)))
    low, high = np.quantile([ratio(ours[r], theirs[r], start) for r in resamples], [0.025, 0.975])
    found = ratio(ours, theirs, start)
    print(
        f"Racing reaches the final gain of {rival} in {(CALLS[-1] - start) / found:.0f} of "
        f"{CALLS[-1] - start} calls{' after the change' if start else ''}: {found:.1f}x "
        f"({low:.1f} to {high:.1f}). Its final lead is "
        f"{paired_difference(ours[:, -1].tolist(), theirs[:, -1].tolist()).points()}."
    )
    return found


def plot(worlds, path):
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "geo"})
    figure, panels = pyplot.subplots(1, len(worlds), figsize=(10, 3.2), layout="constrained")
    for panel, (kind, runs) in zip(panels, worlds.items(), strict=True):
        for name, gains in runs.items():
            band = [estimate((100 * column).tolist()) for column in gains.T]
            panel.plot(CALLS, [point.mean for point in band], label=name)
            panel.fill_between(CALLS, [p.low for p in band], [p.high for p in band], alpha=0.2)
        panel.set(title=f"{kind} (synthetic)", xlabel="Engine calls")
    panels[0].set_ylabel("Held-out gain, in points")
    panels[0].legend()
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    committed = Path(__file__).parent / "results" / "sample_efficiency.json"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--curves", type=Path, default=committed)
    parser.add_argument("--ablations", action="store_true")
    parser.add_argument("--plot", type=Path, help="an SVG file")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + options.seeds)
    ablations = ABLATIONS if options.ablations else {}

    entrants = {name: (*agent, KINDS, CALLS[-1]) for name, agent in AGENTS.items()} | ablations
    jobs = {
        f"{name}/{kind}/{seed}": partial(curve, make, changes, kind, seed, budget)
        for name, (make, changes, kinds, budget) in entrants.items()
        for kind in kinds
        for seed in seeds
    }
    curves = gather(options.curves, jobs, options.workers)

    def runs(name, kind):
        return np.array([curves[f"{name}/{kind}/{seed}"] for seed in seeds])

    print(f"Synthetic worlds, {len(seeds)} seeds each. Points of gain, with 95% intervals.")
    if ablations:
        print("\n| Ablation | Calls | Against racing |\n|---|---|---|")
    for name, (_, _, kinds, calls) in ablations.items():
        for kind in kinds:
            pair = (runs(each, kind)[:, CALLS.index(calls)].tolist() for each in (name, "racing"))
            print(f"| {name}, {kind} | {calls} | {paired_difference(*pair).points()} |")
    worlds, ratios = {}, []
    for kind in KINDS:
        best_bandit = max(("linucb", "thompson"), key=lambda name: runs(name, kind)[:, -1].mean())
        shown = ("racing", "agenticgeo", "agenticgeo, centred", best_bandit)
        worlds[kind] = {name: runs(name, kind) for name in shown}
        print_curves(kind, worlds[kind])
        ratios.append(print_ratio(kind, worlds[kind]))
    if options.plot:
        plot(worlds, options.plot)
    print(f"\n{min(ratios):.1f}x")


if __name__ == "__main__":
    main()
