"""Follows a live feed of posts, and passes on the threads that people watch.

`source` says what a feed must offer, and `bluesky` is one. `ingest` runs the rest.
"""
