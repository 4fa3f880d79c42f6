"""The state of moving points, and how it advances in time."""
