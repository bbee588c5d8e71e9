"""The two stages as Faust agents, over Kafka and Redis."""
