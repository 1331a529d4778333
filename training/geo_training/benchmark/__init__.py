"""`geo benchmark`: compare agents on equal terms."""

from geo_training.benchmark.config import BenchmarkConfig
from geo_training.benchmark.entrants import load_benchmark_config
from geo_training.benchmark.run import benchmark
from geo_training.results.report import write_report
from geo_training.results.schema import Results
from geo_training.results.summary import load_results
from geo_training.results.terminal import print_results

__all__ = [
    "BenchmarkConfig",
    "Results",
    "benchmark",
    "load_benchmark_config",
    "load_results",
    "print_results",
    "write_report",
]
