"""The reference answers in DATA, as examples for the calibrated engine."""

import json
from dataclasses import replace
from pathlib import Path

from geo_env import Task, load_tasks
from geo_training.calibrate.answers import UNTOUCHED, example, gathered

TRAINING, TEST = range(500), range(500, 700)


def read_rows(path):
    return map(json.loads, Path(path).read_bytes().splitlines())


def edited(tasks_file, answers_file, rows):
    tasks = [replace(task, id=str(row)) for row, task in enumerate(load_tasks(tasks_file))]
    return gathered(
        example(
            replace(task, sources=task.sources_with(row["document"])), row["edit"], [row["answer"]]
        )
        for row in read_rows(answers_file)
        if row["row"] in rows and (task := tasks[row["row"]])
    )


def msmarco(data, rows):
    return edited(data / "msmarco.json", data / "msmarco_answers.jsonl", rows)


def trec(data):
    return edited(data / "trec_facts.jsonl", data / "trec_answers.jsonl", range(200))


def gpt4o(data):
    return gathered(
        example(Task(row["query_id"], row["query"], row["sources"], 0), UNTOUCHED, row["answers"])
        for row in read_rows(data / "gpt4o_answers.jsonl")
    )
