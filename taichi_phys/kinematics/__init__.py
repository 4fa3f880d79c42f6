"""Inverse kinematics: joint values that put a skeleton's links where they are wanted."""
