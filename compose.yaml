# `make up` builds the images and writes .env. After that, plain `docker compose ps` and the like work too.
name: ${LABHOUR_CLASS:?run make up}

x-hardened: &hardened
  pull_policy: never
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  pids_limit: 256
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "5"}

x-app: &app
  <<: *hardened
  image: labhour:${LABHOUR_CLASS}
  # By one or the other they may read the instructor's labs: see deploy/labs_access.py. Neither is root.
  user: "${LABHOUR_UID:-10001}:10001"
  group_add: ["60901"]
  mem_limit: 2g
  tmpfs: ["/tmp:size=128m,mode=1777"]
  ulimits:
    nofile: 20000
  # Longer than gunicorn's graceful_timeout, so that calls in flight finish.
  stop_grace_period: 130s
  # A mount stays on the folder that it began with. When that is replaced, this makes `up` start anew.
  labels: {labhour.labs-folder: "${LABHOUR_LABS_IDENTITY:-}"}
  networks: [store, room]
  # Redis starts first and stops last.
  depends_on: [redis]
  volumes:
    - &labs {type: bind, source: "${LABHOUR_LABS:-/dev/null}", target: /labs, read_only: true}
    - blobs:/blobs

x-settings: &settings
  LABHOUR_BIND: 0.0.0.0
  LABHOUR_CONSOLE_PORT: ${LABHOUR_CONSOLE_PORT:-8000}
  LABHOUR_PROXY_PORT: ${LABHOUR_PROXY_PORT:-8080}
  LABHOUR_TOOLS_PORT: ${LABHOUR_TOOLS_PORT:-8765}
  LABHOUR_PUBLIC_CONSOLE_URL: ${LABHOUR_PUBLIC_CONSOLE_URL:-}
  LABHOUR_PUBLIC_PROXY_URL: ${LABHOUR_PUBLIC_PROXY_URL:-}
  LABHOUR_PUBLIC_TOOLS_URL: ${LABHOUR_PUBLIC_TOOLS_URL:-}
  LABHOUR_UPSTREAM_MODEL: ${LABHOUR_UPSTREAM_MODEL:-}
  LABHOUR_UPSTREAM_SLOTS: ${LABHOUR_UPSTREAM_SLOTS:-}
  LABHOUR_UPSTREAM_CAP_FIELD: ${LABHOUR_UPSTREAM_CAP_FIELD:-}
  # `make up` reads the models file, which no container can. Without `make up`, its name stops the class.
  LABHOUR_MODELS: ${LABHOUR_MODELS:-}
  LABHOUR_WIRED_OFFER: ${LABHOUR_WIRED_OFFER:-}
  LABHOUR_LABS: ${LABHOUR_LABS:+/labs}
  LABHOUR_REDIS_URL: redis://:${LABHOUR_REDIS_PASSWORD:?run make up}@redis:6379
  LABHOUR_BLOBS: /blobs
  LABHOUR_REPOSITORY: ${LABHOUR_REPOSITORY:-}
  LABHOUR_PROXY_HOST: proxy
  LABHOUR_TOOLS_HOST: tools

x-health: &health
  # Each check starts a Python in its container, which a small machine feels.
  interval: 10s
  timeout: 15s
  retries: 3
  start_period: 120s

x-healthz: &healthz >-
  import sys, http.client as h; c = h.HTTPConnection("127.0.0.1", int(sys.argv[1]));
  c.request("GET", "/healthz"); sys.exit(c.getresponse().status != 200)

services:
  redis:
    <<: *hardened
    image: labhour-redis:${LABHOUR_CLASS}
    user: "10001:10001"
    entrypoint: [redis-server, /etc/labhour-redis.conf, --dir, /class]
    command: [--requirepass, "${LABHOUR_REDIS_PASSWORD}", --maxmemory, "${LABHOUR_REDIS_MEMORY:-1gb}"]
    environment:
      REDISCLI_AUTH: ${LABHOUR_REDIS_PASSWORD}
    networks: [store]
    volumes: ["class:/class"]
    # The official image declares /data, which would leave a nameless volume behind at each start.
    tmpfs: ["/data:size=1m"]
    stop_grace_period: 60s
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  proxy:
    <<: *app
    command: [python, -m, labhour_proxy]
    environment:
      <<: *settings
      LABHOUR_UPSTREAM_URL: ${LABHOUR_UPSTREAM_URL:-}
      LABHOUR_UPSTREAM_KEY: ${LABHOUR_UPSTREAM_KEY:-}
      LABHOUR_WIRED_UPSTREAMS: ${LABHOUR_WIRED_UPSTREAMS:-}
      LABHOUR_UPSTREAM_CA: ${LABHOUR_UPSTREAM_CA:+/upstream-ca.pem}
      # So that a new certificate makes a new container.
      UPSTREAM_CA_SHA256: ${UPSTREAM_CA_SHA256:-}
    volumes:
      - *labs
      - blobs:/blobs
      - {type: bind, source: "${LABHOUR_UPSTREAM_CA:-/dev/null}", target: /upstream-ca.pem, read_only: true}
    extra_hosts: ["host.docker.internal:host-gateway"]
    ports:
      - host_ip: ${LABHOUR_BIND:-127.0.0.1}
        published: ${LABHOUR_PROXY_PORT:-8080}
        target: ${LABHOUR_PROXY_PORT:-8080}
    healthcheck:
      <<: *health
      test: [CMD, python, -ISc, *healthz, "${LABHOUR_PROXY_PORT:-8080}"]

  tools:
    <<: *app
    command: [python, -m, labhour_tools]
    environment: *settings
    ports:
      - host_ip: ${LABHOUR_BIND:-127.0.0.1}
        published: ${LABHOUR_TOOLS_PORT:-8765}
        target: ${LABHOUR_TOOLS_PORT:-8765}
    healthcheck:
      <<: *health
      test: [CMD, python, -ISc, *healthz, "${LABHOUR_TOOLS_PORT:-8765}"]

  console:
    <<: *app
    command: [python, -m, labhour_console]
    environment:
      <<: *settings
      LABHOUR_KEY: ${LABHOUR_KEY:?run make up}
      LABHOUR_HAS_UPSTREAM: ${LABHOUR_HAS_UPSTREAM:-${LABHOUR_UPSTREAM_URL:+true}}
      # The host's, until the instructor gives the class another.
      TZ: ${TZ:-UTC}
    ports:
      - host_ip: ${LABHOUR_BIND:-127.0.0.1}
        published: ${LABHOUR_CONSOLE_PORT:-8000}
        target: ${LABHOUR_CONSOLE_PORT:-8000}
    healthcheck:
      <<: *health
      test: [CMD, python, -ISc, *healthz, "${LABHOUR_CONSOLE_PORT:-8000}"]

  grader:
    <<: *app
    command: [python, -m, labhour_grader]
    deploy:
      replicas: ${LABHOUR_GRADERS:-1}
    environment:
      <<: *settings
      LABHOUR_SANDBOX_SOCKET: /run/sandbox/sandbox.sock
    pids_limit: 512
    networks: [store]
    depends_on: [redis, sandbox]
    volumes: [*labs, "blobs:/blobs", "sandbox-socket:/run/sandbox:ro"]
    healthcheck:
      <<: *health
      test: [CMD, python, -m, labhour_grader, --health]

  sandbox:
    <<: *hardened
    image: labhour-sandbox:${LABHOUR_CLASS}
    command: [python, -m, labhour_sandbox, --socket, /run/sandbox/sandbox.sock]
    # The supervisor is root only so that it can give each job a uid of its own, and end it.
    # Its group is the grader's, which alone may open the socket.
    user: "0:10001"
    cap_add: [SETUID, SETGID, KILL]
    network_mode: none
    mem_limit: 3g
    memswap_limit: 3g
    pids_limit: 768
    shm_size: 8m
    tmpfs: ["/tmp:size=512m,nr_inodes=65536,mode=1777,noexec,nosuid,nodev"]
    # System V memory is outside every rlimit.
    sysctls: {kernel.shmall: 4096, kernel.shmmni: 64, kernel.msgmni: 16, kernel.sem: "250 4096 32 64"}
    volumes: ["sandbox-socket:/run/sandbox"]
    healthcheck:
      <<: *health
      test: [CMD, python, -m, labhour_sandbox, --socket, /run/sandbox/sandbox.sock, --health]

networks:
  store: {internal: true}
  room: {}

volumes:
  class: {}
  blobs: {}
  sandbox-socket: {}
