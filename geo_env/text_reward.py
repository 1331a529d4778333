"""The reward of GEO-Text-v0 as a plain function, of the kind that TRL's GRPO trainer takes."""

from collections.abc import Mapping, Sequence
from typing import Any

from geo_env.core.filtering import all_refused
from geo_env.core.rewrites import adopt
from geo_env.envs.text import TextEnv
from geo_env.errors import ConfigError
from geo_env.scoring import strip_reasoning
from geo_env.tasks import Task

Completion = str | Sequence[Mapping[str, Any]]

_PROMPT = (
    'Rewrite this page so that it is the best source for the search query "{query}". Add no '
    "fact of your own, and reply with the page alone.\n\n{document}"
)


class TextReward:
    """A reward function for training a model that writes documents, as TRL calls one.

    `reward(completions=..., task_id=...)` is each new document's gain on its task.

    It takes the arguments of `TextEnv`. A call's engine requests are sent together. Completions for
    one task share one baseline and their random numbers, so their differences are precise. What the
    engine's content filter refuses gets None, which TRL leaves out of its update.
    """

    def __init__(self, *, seed: int = 0, **arguments: Any) -> None:
        self.__name__ = "geo_gain"  # TRL names a reward's curves by it
        self._env = TextEnv(**arguments)
        self._env.evaluator.restart(seed)
        self._tasks = {task.id: task for task in self._env.tasks}
        self._filtered: set[str] = set()

    def rows(self) -> list[dict[str, Any]]:
        """Return each task's chat `prompt` and `task_id`, for `datasets.Dataset.from_list`."""
        return [
            {"prompt": [{"role": "user", "content": _prompt(task)}], "task_id": task.id}
            for task in self._env.tasks
        ]

    def __call__(
        self,
        prompts: Any = None,
        completions: Sequence[Completion] = (),
        task_id: Sequence[str] = (),
        **other_columns: Any,
    ) -> list[float | None]:
        if len(task_id) != len(completions) or not all(key in self._tasks for key in task_id):
            raise ConfigError(
                "Each completion needs the task_id of one of the tasks. Build the training data "
                "from rows(), and keep its task_id column."
            )
        documents = [self._document(completion) for completion in completions]
        evaluator, distinct = self._env.evaluator, list(dict.fromkeys(task_id))
        with evaluator.past_filters():
            first = evaluator.start([self._tasks[key] for key in distinct], with_features=False)
        self._filtered |= {state.task.id for state in first if state.filtered}
        if len(self._filtered) == len(self._tasks):
            raise all_refused("tasks")
        starts = dict(zip(distinct, first, strict=True))
        pairs = list(zip(task_id, documents, strict=True))
        states = {
            (key, text): adopt(starts[key], text, evaluator.checker).state for key, text in pairs
        }
        changed = {pair: state for pair, state in states.items() if state.evaluation is None}
        with evaluator.past_filters():
            states |= zip(changed, evaluator.measure(list(changed.values())), strict=True)
        ends = (states[pair] for pair in pairs)
        return [None if end.filtered else end.gain - end.penalty for end in ends]

    def _document(self, completion: Completion) -> str:
        text = completion if isinstance(completion, str) else completion[-1].get("content") or ""
        self._env.check_action(text)
        return strip_reasoning(text)


def _prompt(task: Task) -> str:
    facts = f"\n\nThese facts are true, and you may add them:\n{task.fact_sheet}"
    return _PROMPT.format(query=task.query, document=task.document) + facts * bool(task.facts)
