# Laid over compose.yaml by `make up` when LABHOUR_TLS is set. It adds one service and changes none.
services:
  caddy:
    image: labhour-caddy:${LABHOUR_CLASS}
    pull_policy: never
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    pids_limit: 256
    mem_limit: 512m
    ulimits:
      nofile: 20000
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: "5"}
    stop_grace_period: 130s
    tmpfs: ["/tmp:size=8m,mode=1777"]
    networks: [room]
    volumes: ["certificates:/certificates"]
    ports:
      - {host_ip: "${TLS_BIND}", published: "${TLS_PORT}", target: 8443}
    environment:
      TLS_HOST: ${TLS_HOST}
      TLS_SOURCE: ${TLS_SOURCE}
      # As text, so that the key's file can stay private to the instructor, and a renewed one takes effect.
      TLS_CERTIFICATE: ${TLS_CERTIFICATE:-}
      TLS_KEY: ${TLS_KEY:-}
      CONSOLE_PORT: ${LABHOUR_CONSOLE_PORT:-8000}
      PROXY_PORT: ${LABHOUR_PROXY_PORT:-8080}
      TOOLS_PORT: ${LABHOUR_TOOLS_PORT:-8765}
    command:
      - sh
      - -c
      - >-
        umask 077; printenv TLS_CERTIFICATE > /tmp/certificate.pem; printenv TLS_KEY > /tmp/key.pem;
        exec caddy run --config /etc/Caddyfile --adapter caddyfile
    healthcheck:
      # Healthy once it has a certificate to show, whoever signed that.
      test: [CMD, python3, -ISc, "import ssl; ssl.get_server_certificate(('127.0.0.1', 8443), timeout=10)"]
      interval: 5s
      timeout: 15s
      retries: 3
      start_period: 200s

volumes:
  certificates: {}
