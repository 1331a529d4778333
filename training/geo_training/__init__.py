"""Runs: configuration, the training stages, tracking and the `geo` command."""
