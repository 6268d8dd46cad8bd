# Three nodes for development, reached from this machine at 127.0.0.1:9092, 9093 and 9094.
# They take clients without a login, so their ports are published on loopback only.
#
#   go run ./cmd/troupe cluster secret > deploy/cluster-secret
#   docker compose -f deploy/compose.yaml up --build
x-node: &node
  build: ..
  secrets: [cluster-secret]
  command:
    - serve
    - --allow-anonymous
    - --cluster-listen=0.0.0.0:9093
    - --join=troupe-1:9093,troupe-2:9093,troupe-3:9093
    - --bootstrap-expect=3
    - --cluster-secret-file=/run/secrets/cluster-secret
    - --set=listeners=HOST://0.0.0.0:9092,CONTAINERS://0.0.0.0:19092
    - --set=listener.security.protocol.map=HOST:PLAINTEXT,CONTAINERS:PLAINTEXT

services:
  troupe-1:
    <<: *node
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["data-1:/data"]
    environment:
      TROUPE_NODE_ID: 1
      TROUPE_CLUSTER_ADVERTISE: troupe-1:9093
      TROUPE_ADVERTISE: HOST://127.0.0.1:9092,CONTAINERS://troupe-1:19092
  troupe-2:
    <<: *node
    ports: ["127.0.0.1:9093:9092"]
    volumes: ["data-2:/data"]
    environment:
      TROUPE_NODE_ID: 2
      TROUPE_CLUSTER_ADVERTISE: troupe-2:9093
      TROUPE_ADVERTISE: HOST://127.0.0.1:9093,CONTAINERS://troupe-2:19092
  troupe-3:
    <<: *node
    ports: ["127.0.0.1:9094:9092"]
    volumes: ["data-3:/data"]
    environment:
      TROUPE_NODE_ID: 3
      TROUPE_CLUSTER_ADVERTISE: troupe-3:9093
      TROUPE_ADVERTISE: HOST://127.0.0.1:9094,CONTAINERS://troupe-3:19092

volumes:
  data-1:
  data-2:
  data-3:

secrets:
  cluster-secret:
    file: ./cluster-secret
