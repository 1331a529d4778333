"""What a run or a benchmark measured: one schema, its statistics, and its renderers."""
