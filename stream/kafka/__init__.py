"""Kafka outside a consumer group: topics, producing, dead letters, and the control topic."""
