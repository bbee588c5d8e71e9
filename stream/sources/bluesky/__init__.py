"""Bluesky as a source: Jetstream gives the new posts, and the AppView the older ones."""
