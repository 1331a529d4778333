"""Resuming a run by replaying it.

A run is a function of its config, of what engine and rewriter reply, and of what critic and
evolver compute. All of these go into a journal. A resumed run starts from the beginning and reads
them back, which rebuilds its archive, buffers, seeds, counts and curves. Only the learners' weights
cannot be rebuilt so, and come from a checkpoint.
"""

from geo_training.resuming.checkpoint import Checkpoint
from geo_training.resuming.learners import ReplayedCritic, ReplayedEvolver
from geo_training.resuming.world import ReplayedEngine, ReplayedRewriter

__all__ = ["Checkpoint", "ReplayedCritic", "ReplayedEngine", "ReplayedEvolver", "ReplayedRewriter"]
