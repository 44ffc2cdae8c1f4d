"""The Benchmark page: runs evaluations and shows their results."""
