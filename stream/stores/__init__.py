"""Where the stages keep their state: Redis for workers, and SQLite for the embedded mode.

`schema` declares everything that is stored, and `records` gives the types of the values. A stage
reads and writes them through a `Transaction`, which works the same on either kind of store.
"""
