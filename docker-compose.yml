# The service, Redis, Prometheus, Alertmanager and Grafana on one machine. See docs/deploy.md.
name: bone

x-service: &service
  restart: unless-stopped
  logging: {driver: local}  # unlike the default driver, it rotates

x-check: &check
  interval: 5s
  timeout: 3s
  start_period: 2m

services:
  bone:
    <<: *service
    build: &image
      context: .
      args:
        CUDA: ${CUDA:-}
    env_file:
      - {path: .env, required: false}
    environment:
      BONE_REDIS_URL: ${BONE_REDIS_URL:-redis://redis:6379}
      BONE_PORT: 8000
      BONE_DEMO: ${BONE_DEMO:-true}
      BONE_API_KEY: ${BONE_API_KEY:-}
      BONE_READ_KEY: ${BONE_READ_KEY:-}
      # Safe only while the port is published on loopback. A key, once set, is still required.
      BONE_ALLOW_OPEN: "true"
      BONE_ALLOWED_HOSTS: bone,${BONE_ALLOWED_HOSTS:-localhost}
    ports: ["127.0.0.1:${BONE_PORT:-8000}:8000"]
    volumes: ["compiled:/var/cache/bone", "./deploy/config:/etc/bone:ro"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 30s
    depends_on:
      redis: {condition: service_healthy}
    # Its health check is the image's own.

  # Started only by `docker compose --profile mqtt up`. Its flags are BONE_MQTT_* in .env.
  bridge:
    <<: *service
    profiles: [mqtt]
    build: *image
    command: [bridge, --url, "${BRIDGE_URL:-http://bone:8000}"]
    env_file:
      - {path: .env, required: false}
    environment:
      BONE_API_KEY: ${BRIDGE_KEY:-${BONE_API_KEY:-}}
    volumes: ["./deploy/config:/etc/bone:ro"]
    read_only: true
    cap_drop: [ALL]
    healthcheck: {disable: true}  # the image's is that of the service

  redis:
    <<: *service
    image: redis:7.4.7-alpine
    command: >-
      redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction --save ""
      --maxmemory ${REDIS_MAXMEMORY:-2gb} --rdbcompression no --auto-aof-rewrite-min-size 1gb
    volumes: ["redis:/data"]
    healthcheck:
      <<: *check
      test: [CMD, redis-cli, -e, ping]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.1
    environment:
      SCRAPE_KEY: ${BONE_READ_KEY:-${BONE_API_KEY:-}}
    # Prometheus reads a key from a file, not from its environment.
    entrypoint:
      - sh
      - -c
      - printf %s "$$SCRAPE_KEY" > /tmp/bone-key && exec prometheus "$$@"
      - prometheus
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d
    expose: ["9090"]  # not published: it has no login, and holds every series' name and load
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *check
      test: [CMD, wget, -Y, "off", -qO-, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    expose: ["9093"]  # not published: it has no login, and can silence any alert
    volumes:
      - ${ALERTMANAGER_CONFIG:-./deploy/alertmanager/alertmanager.yml}:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager
    healthcheck:
      <<: *check
      test: [CMD, wget, -Y, "off", -qO-, "http://127.0.0.1:9093/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:12.3.3
    environment:
      KEYED: ${BONE_API_KEY:+true}${BONE_KEYS_FILE:+true}
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:-${BONE_API_KEY:-}}
      GF_SERVER_DOMAIN: 127.0.0.1
      GF_SERVER_ROOT_URL: ${GRAFANA_URL:-http://127.0.0.1:${GRAFANA_PORT:-3000}}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/series.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    # It is as open as the service: without a key it needs no login, and answers only as 127.0.0.1.
    entrypoint:
      - sh
      - -c
      - |
        [ -n "$$KEYED" ] || export GF_AUTH_ANONYMOUS_ENABLED=true GF_SERVER_ENFORCE_DOMAIN=true
        [ -n "$$GF_SECURITY_ADMIN_PASSWORD" ] || export GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION=true
        exec /run.sh
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *check
      test: [CMD, wget, -Y, "off", -qO-, "http://127.0.0.1:3000/api/health"]

volumes:
  compiled:
  redis:
  prometheus:
  alertmanager:
  grafana:
