"""A running scene: the step, its handles and its checkpoints."""
