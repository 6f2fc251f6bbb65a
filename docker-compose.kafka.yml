# Apache Kafka (KRaft) and an AVE worker, reachable from this machine only:
#
#   docker compose -f docker-compose.kafka.yml up --build --wait
#   docker compose -f docker-compose.kafka.yml exec worker ave token link --data-dir ave-worker
#
# Kafka is then at localhost:9092, and the second command prints the link to the dashboard, on port 8642. One broker
# keeps one copy of the journal, in the volume `kafka`; docs/operations.md says what production needs.
name: ave

services:
  kafka:
    image: apache/kafka:4.1.1
    ports:
      - "127.0.0.1:9092:9092"
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: ["CMD", "/opt/kafka/bin/kafka-topics.sh", "--bootstrap-server", "kafka:19092", "--list"]
      interval: 10s
      timeout: 20s
      retries: 12
    restart: unless-stopped

  worker:
    build: .
    command: ["worker", "--brokers", "kafka:19092", "--host", "0.0.0.0", "--port", "8642"]
    ports:
      - "127.0.0.1:8642:8642"
    environment:
      # Passed on if it is set. Otherwise the worker makes a token, and keeps it in its volume.
      AVE_HTTP_TOKEN:
    volumes:
      - worker:/home/ave
    depends_on:
      kafka:
        condition: service_healthy
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8642/readyz')"]
      interval: 10s
      timeout: 5s
      retries: 6
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  kafka:
  worker:
