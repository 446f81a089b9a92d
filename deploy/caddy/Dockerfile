# Built by deploy/tls.py, which puts Caddy's one file in the context. Python is for the health check.
ARG PYTHON_IMAGE
FROM ${PYTHON_IMAGE}
RUN install -d -o 10001 -g 10001 -m 700 /certificates
COPY caddy /usr/local/bin/caddy
COPY Caddyfile /etc/Caddyfile
ENV XDG_DATA_HOME=/certificates XDG_CONFIG_HOME=/tmp HOME=/tmp
USER 10001:10001
