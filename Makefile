BIN := .venv/bin
.DEFAULT_GOAL := help
.PHONY: help up down logs demo test test-slow test-faults test-live test-clients test-upgrade lint bench base-image venv dev-venv test-tools
.NOTPARALLEL:
# The tests start Python some thousand times, and each start would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

up: venv ## Set up what is missing and start the class; takes settings, as in LABHOUR_BIND=0.0.0.0
	@$(BIN)/python -m deploy up

down: venv ## Let calls finish, stop the class and keep its data
	@$(BIN)/python -m deploy down

logs: venv ## Follow the logs; SERVICE=proxy picks one service
	@$(BIN)/python -m deploy logs $(SERVICE)

demo: up ## Start the class, and take simulated students through every lab
	@$(BIN)/python -m deploy demo

test: test-tools ## Set up what is missing and run the tests; ARGS go to pytest
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder $(ARGS)

test-slow: test-tools ## Run the tests that take minutes each: fresh installs, `make up`, TLS, the worlds' wrong agents
	$(BIN)/pytest -m slow $(ARGS)

test-faults: dev-venv ## Kill each container while 60 simulated students work
	@$(BIN)/python -m deploy container-tools
	$(BIN)/pytest -m 'faults and not slow' tests/faults $(ARGS)

test-live: test-tools ## Test against a real model
	$(BIN)/pytest -m live tests/live $(ARGS)

test-clients: test-tools ## Test with the agent frameworks that are too heavy for CI
	$(BIN)/pytest -m clients tests/clients $(ARGS)

test-upgrade: test-tools ## Test `make up` and `make demo` over a class of each earlier release, in both modes
	$(BIN)/pytest -m upgrade tests/upgrade $(ARGS)

lint: dev-venv ## Check style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: test-tools ## Measure speed and memory
	$(BIN)/python -m bench $(ARGS)

base-image: venv ## Build a base image from Debian's packages, where no registry can be reached
	@$(BIN)/python -m deploy base-image

venv:
	@sh deploy/venv.sh --no-dev

dev-venv:
	@sh deploy/venv.sh

test-tools: dev-venv
	@$(BIN)/python -m deploy test-tools
