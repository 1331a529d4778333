"""Resuming a run by replaying it.

A run is a function of its config, of what engine and rewriter reply, and of what critic and
evolver compute. All of these go into a journal. A resumed run starts from the beginning and reads
them back, which rebuilds its archive, buffers, seeds, counts and curves. Only the learners' weights
cannot be rebuilt so, and come from a checkpoint.
"""

from geo_env.forwarding import forwarding
from geo_training.released import RESUMING

__getattr__ = forwarding(__name__, RESUMING)
__all__ = ["Checkpoint", "ReplayedCritic", "ReplayedEngine", "ReplayedEvolver", "ReplayedRewriter"]
