"""Trains the live weights, and a set for each held-out event."""
