"""Data sets that are made here, in the layouts that `datasets.benchmarks` reads."""
