"""Solid shapes on the device, and the queries against them."""
