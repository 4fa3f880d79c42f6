"""Dynamic rigid bodies: their contacts, joints and sleep."""
