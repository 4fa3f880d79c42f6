"""The parts of the closed forms: which family a chain is of, and its branches for a target."""
