# Laid over compose.yaml by tests/containers.py. It adds one service and changes none.
services:
  model:
    image: labhour-sandbox:${LABHOUR_CLASS}
    pull_policy: never
    init: true
    command: [python, /stand_in_model.py, 0.0.0.0, "9000"]
    volumes: ["./tests/stand_in_model.py:/stand_in_model.py:ro"]
    networks: [room]
