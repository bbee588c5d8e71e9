"""Turns the TLS and SASL settings into options for the Kafka clients."""

import ssl
from typing import Any

from stream.settings import Settings
from ttt_core.errors import TttError


def security_options(settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {}
    protocol = "PLAINTEXT"
    if settings.kafka_tls or settings.kafka_ca_file or settings.kafka_cert_file:
        protocol = "SSL"
        try:
            context = ssl.create_default_context(cafile=settings.kafka_ca_file)
            if settings.kafka_cert_file:
                context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
        except OSError as error:
            raise TttError(
                f"Cannot load the certificates for Kafka: {error}. "
                "Check kafka_ca_file, kafka_cert_file and kafka_key_file."
            ) from None
        options["ssl_context"] = context
    if settings.kafka_username:
        protocol = f"SASL_{protocol}"
        options["sasl_mechanism"] = settings.kafka_mechanism
        options["sasl_plain_username"] = settings.kafka_username
        options["sasl_plain_password"] = settings.kafka_password.get_secret_value()
    return {"security_protocol": protocol, **options}
