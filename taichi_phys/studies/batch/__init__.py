"""Many runs of one scene, in processes here or on a Dask cluster. Only a runner's process starts Taichi."""
