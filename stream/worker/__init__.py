"""Runs the two stages as Faust agents, over Kafka and Redis.

`agent` takes records from Faust, and `partitions` commits them in the order that loses nothing.
"""
