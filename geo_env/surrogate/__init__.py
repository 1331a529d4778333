"""What stands in for an engine: critics, recordings, and tables of either."""

from geo_env.surrogate.critics import CriticSpec, Pessimistic, open_critic, predict_shares
from geo_env.surrogate.edit_critic import EditCritic
from geo_env.surrogate.fast_critic import FastCritic
from geo_env.surrogate.recording import METRICS, Chain, RecordedTask, Recording, Trial, task_digest
from geo_env.surrogate.recording_file import RECORDING_FILE, load_recording, save_recording
from geo_env.surrogate.simulator import Simulator

__all__ = [
    "METRICS",
    "RECORDING_FILE",
    "Chain",
    "CriticSpec",
    "EditCritic",
    "FastCritic",
    "Pessimistic",
    "RecordedTask",
    "Recording",
    "Simulator",
    "Trial",
    "load_recording",
    "open_critic",
    "predict_shares",
    "save_recording",
    "task_digest",
]
