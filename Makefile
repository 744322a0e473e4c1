PYTHON ?= python3
SCENARIO ?= eks
# One more than two cores, since a test spends part of its time waiting for a control plane.
JOBS ?= 3
SELECT ?= not slow

BIN := $(CURDIR)/.venv/bin
SANDBOX := $(BIN)/python -m tests.sandbox
# Workers take the tests one by one, in the order of tests/conftest.py: longest first.
PYTEST := pytest --quiet --numprocesses $(JOBS) --dist loadgroup --no-loadscope-reorder
export PATH := $(BIN):$(PATH)
# Without compiled bytecode every Ansible task takes twice as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test test-slow test-all quick lint types toolchains pytest molecule bench live manual tour sandbox-up sandbox-down

setup: .venv/installed
	@$(SANDBOX) tools >/dev/null

.venv/installed: requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --requirement requirements-dev.txt
	touch $@

demo: setup
	@echo "The control plane is real. AWS, the nodes and their GPUs are simulated."
	$(SANDBOX) run --state .sandbox/demo --cloud aws -- \
		env ANSIBLE_STDOUT_CALLBACK=gpuready.k8s.brief \
		ansible-playbook --inventory inventories/sandbox playbooks/cloud.yml

test: setup
	$(MAKE) --no-print-directory --jobs=3 lint types pytest

# What `make test` leaves out.
test-slow: toolchains
	$(PYTEST) -m slow

test-all: toolchains
	$(MAKE) --no-print-directory test SELECT='not abridged'

quick: setup
	ruff check
	$(PYTEST) -m 'not slow' tests/unit tests/contract

lint: .venv/installed
	ruff check
	ruff format --check
	PYTHONPATH=playbooks/collections lint-imports --no-cache --no-logo
	ansible-lint

types: .venv/installed
	mypy

toolchains: setup
	$(BIN)/python -m tests.compatibility.toolchains

pytest: setup
	$(PYTEST) -m '$(SELECT)'

molecule: setup
	$(BIN)/python -m tests.scenarios $(SCENARIO)

bench: setup
	$(BIN)/python -m tests.benchmarks

# On your own account, and at your cost. VARS takes -e options, and CONFIRM the cluster's name.
live: .venv/installed
	$(BIN)/python -m tests.live '$(PROVIDER)' --confirm='$(CONFIRM)' $(VARS)

manual: .venv/installed
	PYTHONPATH=.:playbooks/collections python -m tests.reference

# Puts what the commands print now into the README and Getting started.
tour: setup
	REWRITE_TOUR=1 pytest --quiet tests/integration/test_tour.py

sandbox-up: setup
	$(SANDBOX) up --cloud aws

sandbox-down:
	$(SANDBOX) down
