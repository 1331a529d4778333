from geo_env.recordings.file import RECORDING_FILE, load_recording, save_recording
from geo_env.recordings.recording import (
    METRICS,
    Chain,
    RecordedTask,
    Recording,
    Trial,
    task_digest,
)

__all__ = [
    "METRICS",
    "RECORDING_FILE",
    "Chain",
    "RecordedTask",
    "Recording",
    "Trial",
    "load_recording",
    "save_recording",
    "task_digest",
]
