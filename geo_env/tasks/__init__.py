from geo_env.tasks.loading import load_tasks
from geo_env.tasks.task import Task

__all__ = ["Task", "load_tasks"]
