# Laid over compose.yaml by tests/containers.py. It adds one service and changes none.
services:
  model:
    image: labhour-sandbox:${LABHOUR_CLASS}
    pull_policy: never
    init: true
    command: [python, -m, tests.stand_in_model, 0.0.0.0, "9000"]
    volumes: ["./tests:/tests:ro"]
    networks: [room]
