"""Our only use of kafka-python's private parts. pyproject.toml pins the version that it fits."""

from kafka import KafkaAdminClient


def forget_coordinators(admin: KafkaAdminClient) -> None:
    """Make the client look for each group's coordinator again.

    kafka-python remembers a coordinator for good, and would keep asking a broker that has handed
    the group over to another.
    """
    admin._manager.cluster._coordinators.clear()
