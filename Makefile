# Each target sets up what it needs in .venv. Debian packages are installed only if a program is missing.
PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
APT = $(SUDO) apt-get update && $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends
PROGRAMS := mosquitto influxd victoria-metrics chromium systemd-analyze strace shellcheck git
PACKAGES := mosquitto influxdb victoria-metrics chromium systemd strace shellcheck git
export PATH := $(CURDIR)/$(BIN):$(PATH):/usr/sbin

.PHONY: demo lab test test-arm lint bench programs

demo: .venv/demo.done
	$(BIN)/piezowatch demo $(ARGS)

lab: .venv/lab.done

test: .venv/dev.done programs
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

test-arm: .venv/dev.done programs
	scripts/emulate_arm.sh build/arm
	$(BIN)/pytest tests/arm/emulated.py $(ARGS)

lint: .venv/dev.done programs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	shellcheck scripts/*.sh deploy/*.sh .ci/run

bench: .venv/dev.done programs
	$(BIN)/python -m benchmarks.gateway $(ARGS)

programs:
	@for program in $(PROGRAMS); do command -v $$program >/dev/null || { $(APT) $(PACKAGES); exit; }; done

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "piezowatch needs Python 3.11 or later")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { $(APT) python3-venv; }
	$(PYTHON) -m venv .venv

.venv/demo.done: EXTRAS := demo
.venv/lab.done: EXTRAS := demo,lab
.venv/dev.done: EXTRAS := demo,lab,dev
.venv/%.done: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	@touch $@
