"""The parts of `python -m benchmarks.render` and `python -m benchmarks.gpu render`."""
