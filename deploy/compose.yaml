# One machine: TTT_TOKEN=... docker compose -f deploy/compose.yaml up --build
# Add --profile bluesky to follow the firehose. Only the page and Prometheus are published.
name: ttt

x-ttt: &ttt
  image: ttt
  restart: unless-stopped
  env_file: [{ path: ttt.env, required: false }] # sinks, and any other TTT_* settings
  environment:
    TTT_BROKER: kafka:9092
    TTT_REDIS: redis://redis:6379/0
    TTT_HOST: 0.0.0.0
    TTT_TOKEN: ${TTT_TOKEN:?set it to a secret of 16 characters or more}
  depends_on:
    kafka: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:9092 --list
      interval: 30s
      start_period: 60s

  redis:
    image: redis:7.4
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --save, "", --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 10s

  worker:
    <<: *ttt
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [worker, --port, "9100"]
    stop_grace_period: 30s
    deploy: { replicas: 2 }

  page:
    <<: *ttt
    pull_policy: never
    command: [serve, --port, "9100"]
    ports: ["127.0.0.1:8000:9100"]

  ingest:
    <<: *ttt
    pull_policy: never
    command: [ingest, bluesky, --port, "9100"]
    profiles: [bluesky]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

volumes: { kafka: {}, redis: {}, prometheus: {} }
