"""The parts of the benchmark. The README one folder up says which does what."""
