from geo_env.core.evaluator import Evaluator, Outcome, Tally
from geo_env.core.features import TaskFeatures
from geo_env.core.gain_model import GainModel, Labelled
from geo_env.core.layout import Layout
from geo_env.core.state import Evaluation, State

__all__ = [
    "Evaluation",
    "Evaluator",
    "GainModel",
    "Labelled",
    "Layout",
    "Outcome",
    "State",
    "Tally",
    "TaskFeatures",
]
