"""The triage page, its API, and the health endpoints."""
