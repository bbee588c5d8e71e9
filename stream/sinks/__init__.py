"""Delivers alerts. `sender` works through a sink's queue, and each format has a file of its own."""
