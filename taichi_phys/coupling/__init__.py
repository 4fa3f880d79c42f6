"""What passes between systems: the reactions on bodies, and the contacts of particles with all else."""
