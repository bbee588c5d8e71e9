"""Our model. No post depends on a later one, so a step needs to read only the new posts."""
