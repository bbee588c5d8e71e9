"""Readers of text. They turn posts into vectors, and learn nothing themselves."""
