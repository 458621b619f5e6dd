"""Data sets that are made here, in the layouts that `data.benchmarks` reads."""
