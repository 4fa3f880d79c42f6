"""Many runs of one scene: sweeps, here or on a cluster, and the tuning of its solver."""
