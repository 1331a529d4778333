from geo_env.core.evaluator import Evaluator, Outcome, Tally
from geo_env.core.features import TaskFeatures
from geo_env.core.gain_model import GainModel
from geo_env.core.state import Evaluation, State

__all__ = ["Evaluation", "Evaluator", "GainModel", "Outcome", "State", "Tally", "TaskFeatures"]
