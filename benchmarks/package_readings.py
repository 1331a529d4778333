"""Make the numbers again with which `parallel_env()` plays the built-in tasks without a model."""

from geo_env import load_tasks
from geo_env.engines import open_engine
from geo_env.models import CallCache
from geo_env.models.encoders import DEFAULT_RANKER, RelevanceRanker
from geo_env.surrogate.readings import PACKAGED_TASKS, save_readings

if __name__ == "__main__":
    cache = CallCache()
    engine, ranker = open_engine("calibrated", cache), RelevanceRanker(DEFAULT_RANKER, cache)
    save_readings(load_tasks(PACKAGED_TASKS), engine, ranker)
