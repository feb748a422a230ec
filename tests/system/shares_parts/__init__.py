"""The parts of tests/system/shares."""
