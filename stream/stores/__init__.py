"""Where the stages keep their state: Redis for workers, SQLite for the embedded mode."""
