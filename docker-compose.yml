# `docker compose up`, then open http://127.0.0.1:8050. Add `--scale worker=3` for more workers.
name: bayestream

x-bayestream: &bayestream
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    kafka:
      condition: service_healthy

services:
  kafka:
    # Not 4.3, which can leave transactions hanging when it restarts: see docs/operations.md.
    image: apache/kafka:4.2.2
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka-data:/var/lib/kafka/data
    # Setting any property discards the image's defaults, so all are set.
    environment:
      CLUSTER_ID: YmF5ZXN0cmVhbS1sb2NhbA
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, kafka:19092]
      interval: 10s
      timeout: 20s
      start_period: 60s

  worker:
    <<: *bayestream
    command: [run, /etc/bayestream.toml, --bootstrap-server, kafka:19092]
    volumes:
      - ./service/demo/plant.toml:/etc/bayestream.toml:ro
    environment:
      BAYESTREAM_MONITOR__HOST: 0.0.0.0  # so that a Prometheus on this network can scrape it
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 10s
      start_period: 90s

  sensors:
    <<: *bayestream
    command: [simulate, --bootstrap-server, kafka:19092]

  dashboard:
    <<: *bayestream
    command: [dashboard, --bootstrap-server, kafka:19092, --host, 0.0.0.0, --port, "8050"]
    ports:
      - 127.0.0.1:8050:8050
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8050/api/overview')"]
      interval: 10s
      start_period: 30s

volumes:
  kafka-data:
