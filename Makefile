# Each target sets up .venv itself. Delete .venv after sourcing, or leaving, a ROS installation.

TORCH ?= torch==2.16.0
BIN := .venv/bin

ifeq ($(ROS_DISTRO),)
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
ROS_REQUIREMENTS := -e '.[ros-wheels]'
else
# ROS's binaries, cv_bridge among them, are built for the system's Python and for NumPy 1.
PYTHON ?= PYENV_VERSION=system python3
ROS_REQUIREMENTS := -e . 'numpy<2'
VENV_FLAGS := --system-site-packages
endif

.PHONY: demo test lint venv test-venv

demo: venv
	$(BIN)/dctnet demo

test: test-venv
	$(BIN)/python -m pytest $(PYTEST_FLAGS)

lint: test-venv
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

venv: .venv/.has-package
test-venv: .venv/.has-tools

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(BIN)/python -m pip install --quiet 'pip>=23'

.venv/.has-package: setup.py | $(BIN)/pip
	$(BIN)/pip install $(PIP_FLAGS) $(ROS_REQUIREMENTS)
	touch $@

.venv/.has-tools: .venv/.has-package
	$(BIN)/pip install $(PIP_FLAGS) '$(TORCH)' -e '.[test,lint]'
	touch $@
