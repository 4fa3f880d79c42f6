"""Everything that is made of particles: its constraints, pins and contacts."""
