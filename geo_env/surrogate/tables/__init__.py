"""Worlds small enough to list every sequence of strategies, so that a step is a lookup."""

from geo_env.surrogate.tables.predicted import PredictedTable
from geo_env.surrogate.tables.recorded import RecordedTable
from geo_env.surrogate.tables.table import ShareTable
from geo_env.surrogate.tables.tree import ChainTree, fits

__all__ = ["ChainTree", "PredictedTable", "RecordedTable", "ShareTable", "fits"]
