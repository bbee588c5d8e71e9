"""A worker on a Kafka and a Redis that demand TLS and a password."""

import subprocess
from contextlib import closing

import pytest
from pydantic import SecretStr

from stream.kafka.broker import Broker
from stream.settings import Settings
from tests.servers import Servers, background, free_ports, messages_of, ttt, variables, wait_for
from tests.threads import post

PASSWORD = "hunter2hunter2"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    key, certificate, both = folder / "key.pem", folder / "certificate.pem", folder / "both.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=ttt"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    both.write_text(key.read_text() + certificate.read_text())
    plain, controller, sasl, mutual, redis = free_ports(5)
    public = f"PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{sasl},SSL://127.0.0.1:{mutual}"
    login = (
        f'org.apache.kafka.common.security.plain.PlainLoginModule required user_ttt="{PASSWORD}";'
    )
    own_protocols = ",".join(f"{name}:{name}" for name in ("PLAINTEXT", "SASL_SSL", "SSL"))
    kafka_lines = f"""
        listeners={public},CONTROLLER://127.0.0.1:{controller}
        advertised.listeners={public}
        listener.security.protocol.map=CONTROLLER:PLAINTEXT,{own_protocols}
        sasl.enabled.mechanisms=PLAIN
        listener.name.sasl_ssl.plain.sasl.jaas.config={login}
        listener.name.ssl.ssl.client.auth=required
        ssl.keystore.type=PEM
        ssl.keystore.location={both}
        ssl.truststore.type=PEM
        ssl.truststore.location={certificate}"""
    redis_lines = f"""
        tls-port {redis}
        tls-cert-file {certificate}
        tls-key-file {key}
        tls-auth-clients no
        requirepass {PASSWORD}"""
    ports = {"KAFKA_PORT": str(plain), "KAFKA_CONTROLLER_PORT": str(controller)}
    common = {
        "kafka_ca_file": certificate,
        "redis": f"rediss://:{PASSWORD}@127.0.0.1:{redis}/0?ssl_ca_certs={certificate}",
        "partitions": 1,
    }
    with Servers(folder, KAFKA_EXTRA=kafka_lines, REDIS_EXTRA=redis_lines, **ports):
        yield {
            "sasl": Settings(
                broker=f"127.0.0.1:{sasl}",
                namespace="sasl",
                kafka_username="ttt",
                kafka_password=PASSWORD,
                **common,
            ),
            "mutual": Settings(
                broker=f"127.0.0.1:{mutual}",
                namespace="mutual",
                kafka_cert_file=certificate,
                kafka_key_file=key,
                **common,
            ),
        }


@pytest.mark.parametrize("way", ["sasl", "mutual"])
def test_a_post_is_scored(secured, way, tmp_path):
    settings = secured[way]
    with closing(Broker(settings)) as broker, background(settings, tmp_path / "log", "worker"):
        broker.send([post("t")])
        wait_for(lambda: messages_of(broker, broker.scores))
    assert PASSWORD not in (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (lambda _: {"kafka_password": SecretStr("hunter3")}, "kafka_*"),
        (lambda _: {"kafka_ca_file": None, "kafka_tls": True}, "kafka_*"),
        (lambda right: {"redis": right.redis.replace("hunter2", "hunter3")}, "password"),
        (lambda right: {"redis": right.redis.partition("?")[0]}, "certificate"),
    ],
)
def test_a_wrong_secret_or_an_unknown_certificate_gets_one_line(secured, wrong, cause):
    settings = secured["sasl"].model_copy(update=wrong(secured["sasl"]))
    [line] = ttt("worker", env=variables(settings), check=False).stderr.splitlines()
    assert cause in line
    assert "hunter" not in line
