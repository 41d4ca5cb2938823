# SAMMI on one host. Secrets and any SAMMI_* settings go in .env: see docs/deployment.md.
name: sammi

x-container-defaults: &container-defaults
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates, unlike the default

x-image: &image
  <<: *container-defaults
  image: sammi
  pull_policy: never # `events` builds it
  init: true
  tmpfs: ["/tmp:mode=1777"]

x-variables: &variables
  SAMMI_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env, see docs/deployment.md}@redis:6379
  SAMMI_FRAMES_URL: redis://:${REDIS_PASSWORD}@redis-frames:6379
  SAMMI_ENCRYPTION_KEY: ${SAMMI_ENCRYPTION_KEY:-}
  SAMMI_HOST: 0.0.0.0
  SAMMI_PORT: "8080"
  SAMMI_EVIDENCE_URL: ${SAMMI_EVIDENCE_URL:-/data/evidence}

x-service: &service
  <<: *image
  env_file: [{path: .env, required: false}]
  environment: *variables
  depends_on:
    redis: {condition: service_healthy}
    redis-frames: {condition: service_healthy}
  stop_grace_period: 30s # the handover timeout is 10 s, and the jobs shutdown timeout 12 s
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - |
        import http.client, os
        service = http.client.HTTPConnection("127.0.0.1", int(os.environ["SAMMI_PORT"]))
        service.request("GET", "/readyz")
        raise SystemExit(service.getresponse().status != 200)
    interval: 10s
    timeout: 5s
    start_period: 2m # a detector may have to compile its kernels

x-redis: &redis
  <<: *container-defaults
  image: redis:7
  user: redis
  environment:
    REDISCLI_AUTH: ${REDIS_PASSWORD}
  healthcheck:
    test: [CMD-SHELL, redis-cli ping | grep -q PONG]
    interval: 5s
    start_period: 5m # to load a large dataset

services:
  redis:
    <<: *redis
    command: >-
      redis-server --requirepass "${REDIS_PASSWORD}" --maxmemory-policy noeviction
      --save "" --appendonly yes --appendfsync always --auto-aof-rewrite-min-size 256mb
    volumes: ["redis:/data"]
    stop_grace_period: 1m

  redis-frames:
    <<: *redis
    command: >-
      redis-server --requirepass "${REDIS_PASSWORD}" --maxmemory-policy noeviction
      --save "" --appendonly no --maxmemory ${REDIS_FRAMES_MAXMEMORY:-3584mb}
    tmpfs: [/data]

  ingest:
    <<: *service
    command: [ingest]

  detector:
    <<: *service
    command: [detector]

  events:
    <<: *service
    command: [events]
    build: {context: ., dockerfile: deploy/Dockerfile}
    pull_policy: build
    environment:
      <<: *variables
      SAMMI_ADMIN_TOKEN: ${SAMMI_ADMIN_TOKEN:?set it in .env, see docs/deployment.md}
    ports: ["${LISTEN:-127.0.0.1:8080}:8080"]
    volumes: ["evidence:/data"]

  jobs:
    <<: *service
    command: [jobs]
    volumes: ["evidence:/data"]

  simulator:
    <<: *image
    profiles: [simulated]
    command: [simulate, --host, 0.0.0.0, --port, "8090", --cameras, "4", --scenes, "4"]

  add-simulated-cameras:
    <<: *service
    profiles: [simulated]
    command: [apply, /etc/sammi/simulated.yaml]
    volumes: ["./deploy/compose/simulated.yaml:/etc/sammi/simulated.yaml:ro"]
    restart: on-failure
    healthcheck: {disable: true}

  prometheus:
    <<: *container-defaults
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    <<: *container-defaults
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env, see docs/deployment.md}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/sammi/dashboard.json
    ports: ["127.0.0.1:3000:3000"]
    tmpfs: ["/tmp:mode=1777"]
    volumes:
      - ./deploy/grafana/dashboard.json:/etc/sammi/dashboard.json:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/sammi.yml:ro
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/sammi.yml:ro
      - grafana:/var/lib/grafana

volumes:
  redis:
  evidence:
  prometheus:
  grafana:
