"""The Temporal Tree Transformer. It knows nothing of Kafka or Redis."""
