"""What users would build instead of Keyprint, for scripts/bench.py."""
