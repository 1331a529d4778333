"""`geo record`: evaluate strategies on tasks, and keep every answer's score."""

from geo_training.recording.command import record
from geo_training.recording.report import print_recording

__all__ = ["print_recording", "record"]
