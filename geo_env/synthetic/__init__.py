"""Scripted worlds whose true gains are known, for tests and benchmarks. They measure nothing."""
