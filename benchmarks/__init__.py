"""Speed and memory, as ratios against peers in the same run. Start with `python -m benchmarks --help`."""
