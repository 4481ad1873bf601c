# Three nodes on 127.0.0.1:7700 to 7702, which ask for tokens, with PostgreSQL and etcd.
#
#   deploy/compose/make-secrets
#   docker compose --file deploy/compose/compose.yaml up --wait
name: tassel

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *confined
  build:
    context: ../..
    dockerfile: deploy/image/Dockerfile
  command:
    - serve
    - --listen=0.0.0.0:7700
    - --store-file=/run/secrets/store
    - --etcd=http://etcd:2379
    - --tokens-file=/run/secrets/tokens
  secrets: [store, tokens, viewer]
  networks: [default, stores]
  depends_on:
    postgres: {condition: service_healthy}
    etcd: {condition: service_started}
  healthcheck:
    test: [CMD, tassel, cluster, --address=127.0.0.1:7700, --token-file=/run/secrets/viewer]
    interval: 5s
    start_period: 30s
  # The hand-over may take 10 s.
  stop_grace_period: 20s

services:
  node-1:
    <<: *node
    environment: {TASSEL_ADVERTISE: "node-1:7700"}
    ports: ["127.0.0.1:7700:7700"]
  node-2:
    <<: *node
    environment: {TASSEL_ADVERTISE: "node-2:7700"}
    ports: ["127.0.0.1:7701:7700"]
  node-3:
    <<: *node
    environment: {TASSEL_ADVERTISE: "node-3:7700"}
    ports: ["127.0.0.1:7702:7700"]

  postgres:
    # A server opens only the data of its own major version.
    image: postgres:${POSTGRES_VERSION:-18}
    restart: unless-stopped
    command: [postgres, -c, max_connections=200]
    environment:
      PGDATA: /data
      POSTGRES_USER: tassel
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres
    secrets: [postgres]
    networks: [stores]
    volumes: ["postgres:/data"]
    healthcheck:
      # Over TCP, because the server that sets up the database listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tassel]
      interval: 2s
      start_period: 60s

  # It holds only the list of nodes, who register again if it is lost.
  etcd:
    <<: *confined
    build:
      context: ../image
      dockerfile: etcd.Dockerfile
    command:
      - etcd
      - --data-dir=/tmp/etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
    networks: [stores]
    tmpfs: [/tmp]

networks:
  # Workers that join the default network cannot reach these.
  stores: {internal: true}

volumes:
  postgres:

secrets:
  postgres: {file: secrets/postgres}
  store: {file: secrets/store}
  tokens: {file: secrets/tokens}
  viewer: {file: secrets/viewer}
