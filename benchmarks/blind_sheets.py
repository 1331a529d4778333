"""Have a large model judge agents' pages blind: write its sheets, and then score its answers.

    blind_sheets.py write DATA FOLDER swap=RUN ...   writes FOLDER/sheet-N.txt, and the key
    blind_sheets.py score FOLDER                     reads FOLDER/answers-N.jsonl

`geo optimize` takes part too. A sheet has each task at most once, mixes the agents and the data
sets, and says nothing of a target. Each goes to a model of its own, which knows nothing else.
Only shares are stored.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from blind_tables import RESULT

import geo_agents
from geo_agents.loops import play
from geo_env import ConfigError, EditEnv, State, impressions, predict_shares
from geo_env.scoring import neutralise_citations
from geo_training import optimize

TASKS = {"msmarco": ("msmarco_facts.jsonl", "500-699"), "trec": ("trec_facts.jsonl", "all")}
SHEETS = 10


def optimized(task):
    """What `geo optimize --facts` makes of a task's page, with its defaults."""
    with TemporaryDirectory() as folder:
        texts = {f"{n}.txt": source for n, source in enumerate(task.sources)}
        for name, text in (texts | {"facts.txt": task.fact_sheet}).items():
            Path(folder, name).write_text(text, encoding="utf-8")
        rivals = [Path(folder, name) for name in texts]
        page, facts = rivals.pop(task.target), Path(folder, "facts.txt")
        try:
            text = optimize(page, task.query, rivals=rivals, facts=facts).text
        except ConfigError as error:  # it refuses a page that has no paragraph
            print(f"{task.id} stays as it is: {error}")
            text = task.document
    share = predict_shares(task.query, task.sources_with(text))[task.target]
    return State(task=task, text=text, share=share)


def pages(data, agents):
    """For each task, a question for each agent."""
    for dataset, (file, split) in TASKS.items():
        ends = []
        for name, run in agents.items():
            evolved = (Path(run) / "archive.json").exists()
            env = EditEnv(data / file, split=split, strategies=run if evolved else "edits")
            episodes = play(geo_agents.load(run), env, range(len(env.tasks)))
            ends.append([(name, episodes[row].state) for row in range(len(env.tasks))])
        ends.append([("optimize", optimized(task)) for task in env.tasks])
        for states in zip(*ends, strict=True):
            yield [
                {
                    "dataset": dataset,
                    "task": state.task.id,
                    "agent": name,
                    "calibrated": state.share,
                    "target": state.task.target,
                    "query": state.task.query,
                    "sources": state.task.sources_with(state.text),
                }
                for name, state in states
            ]


def write(options) -> None:
    rng, sheets = np.random.default_rng(0), [[] for _ in range(SHEETS)]
    agents = dict(each.split("=") for each in options.agents)
    for number, questions in enumerate(pages(options.data, agents)):
        if number % SHEETS == 0:  # every sheet gets each agent once in so many tasks
            offsets = rng.permutation(SHEETS)
        for question, offset in zip(questions, offsets, strict=False):
            sheets[(number + offset) % SHEETS].append(question)
    options.folder.mkdir(parents=True, exist_ok=True)
    for number, sheet in enumerate(sheets):
        rng.shuffle(sheet)
        lines = []
        for place, question in enumerate(sheet, 1):
            lines.append(f"\nQuestion {place}: {question['query']}")
            for n, source in enumerate(question["sources"], 1):
                lines.append(f"[{n}] {' '.join(neutralise_citations(source).split())}")
        (options.folder / f"sheet-{number}.txt").write_text("\n".join(lines), encoding="utf-8")
    (options.folder / "key.json").write_text(json.dumps(sheets))


def score(options) -> None:
    """A line of answers is {"question": 1, "answer": "..."}."""
    found = {dataset: {} for dataset in TASKS}
    for number, sheet in enumerate(json.loads((options.folder / "key.json").read_bytes())):
        lines = (options.folder / f"answers-{number}.jsonl").read_bytes().splitlines()
        answers = {row["question"]: row["answer"] for row in map(json.loads, lines)}
        for place, question in enumerate(sheet, 1):
            shares = impressions(answers[place], len(question["sources"])).overall
            both = [round(question["calibrated"], 4), round(shares[question["target"]], 4)]
            by_task = found[question["dataset"]].setdefault(question["agent"], {})
            by_task[question["task"]] = [*both, number]
    columns = ["calibrated share", "share of the model-written answer", "sheet"]
    RESULT.write_text(json.dumps({"columns": columns, "shares": found}, sort_keys=True) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    writing, scoring = commands.add_parser("write"), commands.add_parser("score")
    writing.add_argument("data", type=Path)
    for command, run in ((writing, write), (scoring, score)):
        command.add_argument("folder", type=Path)
        command.set_defaults(run=run)
    writing.add_argument("agents", nargs="+", metavar="NAME=RUN")
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
