"""Recorded threads as a stream."""
