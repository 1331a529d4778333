"""`geo benchmark`: compare agents on equal terms."""

from geo_training.benchmark.config import BenchmarkConfig, load_benchmark_config
from geo_training.benchmark.report import print_results, write_report
from geo_training.benchmark.results import Results, load_results
from geo_training.benchmark.run import benchmark

__all__ = [
    "BenchmarkConfig",
    "Results",
    "benchmark",
    "load_benchmark_config",
    "load_results",
    "print_results",
    "write_report",
]
