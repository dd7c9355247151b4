# A whole belt on one host. Only Caddy publishes ports, so every role takes --scale.
# Reads TGBELT_DOMAIN, TGBELT_BOT_DIR and TGBELT_BOT from .env, and the secrets from ./secrets.
name: tgbelt

x-role: &role
  build:
    context: ../..
    dockerfile: deploy/docker/Dockerfile
    target: tgbelt
  depends_on:
    redis:
      condition: service_healthy
  # A worker that a handler has hung exits with 70, and relies on this.
  restart: unless-stopped
  # Longer than TGBELT_GRACE, which is 60 s unless set.
  stop_grace_period: 90s
  init: true
  read_only: true
  # On disk, since uploads wait there.
  volumes: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: local

# Settings for every role go here.
x-settings: &settings
  TGBELT_REDIS_URL_FILE: /run/secrets/redis-url

services:
  caddy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    environment:
      TGBELT_DOMAIN: ${TGBELT_DOMAIN:?Set it in .env to the name of this host}
      # Docker's DNS answers with every ingest, and Caddy asks for each new connection.
      TGBELT_INGESTS: ingest:8080
    volumes:
      - ../caddy/Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    logging: *logging

  redis:
    image: redis:8
    command: [redis-server, /etc/tgbelt/redis.conf, --bind, 0.0.0.0, --dir, /data]
    restart: unless-stopped
    secrets:
      - source: redis-password
        target: /etc/tgbelt/redis-password.conf
    volumes:
      - ../redis/redis.conf:/etc/tgbelt/redis.conf:ro
      - redis:/data
    healthcheck:
      test: REDISCLI_AUTH=$$(cut -d ' ' -f 2 /etc/tgbelt/redis-password.conf) redis-cli -p 6380 ping | grep -q PONG
      interval: 5s
      start_period: 5m
    logging: *logging

  ingest:
    <<: *role
    command: [ingest]
    environment:
      <<: *settings
      TGBELT_WEBHOOK_SECRET_FILE: /run/secrets/webhook-secret
    secrets: [redis-url, webhook-secret]
    deploy: {replicas: 2}

  worker:
    <<: *role
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
      target: worker
      additional_contexts:
        bot: ${TGBELT_BOT_DIR:?Set it in .env to the folder that holds your bot}
    command: [worker, "${TGBELT_BOT:-bot:app}"]
    environment: *settings
    secrets: [redis-url]
    deploy: {replicas: 2}

  dispatcher:
    <<: *role
    command: [dispatcher]
    environment:
      <<: *settings
      TGBELT_TOKEN_FILE: /run/secrets/token
    secrets: [redis-url, token]

  # The operator's commands: docker compose run --rm tgbelt status
  tgbelt:
    <<: *role
    profiles: [operator]
    restart: "no"
    healthcheck: {disable: true}
    environment:
      <<: *settings
      TGBELT_TOKEN_FILE: /run/secrets/token
      TGBELT_WEBHOOK_SECRET_FILE: /run/secrets/webhook-secret
    secrets: [redis-url, token, webhook-secret]

secrets:
  redis-password: {file: secrets/redis-password.conf}
  redis-url: {file: secrets/redis-url}
  token: {file: secrets/token}
  webhook-secret: {file: secrets/webhook-secret}

volumes:
  certificates:
  redis:
