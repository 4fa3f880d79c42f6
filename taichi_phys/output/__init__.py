"""Videos, and results for other tools."""
