"""The parts of tests/system/soak."""
