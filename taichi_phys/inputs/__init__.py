"""What users hand to the commands: scene files and tables."""
