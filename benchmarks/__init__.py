"""Speed beside other simulators, at a stated quality. Run `python -m benchmarks`."""
