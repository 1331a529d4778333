from geo_env.core.evaluator import Evaluator, Tally
from geo_env.core.features import TaskFeatures
from geo_env.core.gain_model import GainModel, Labelled
from geo_env.core.interface import EvaluationCore, Outcome
from geo_env.core.layout import Layout
from geo_env.core.state import Evaluation, State

__all__ = [
    "Evaluation",
    "EvaluationCore",
    "Evaluator",
    "GainModel",
    "Labelled",
    "Layout",
    "Outcome",
    "State",
    "Tally",
    "TaskFeatures",
]
