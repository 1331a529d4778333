"""`geo train agent=...`: an agent without an archive, on any numeric environment."""

from geo_training.policies.report import print_policy_summary
from geo_training.policies.run import train_policy

__all__ = ["print_policy_summary", "train_policy"]
