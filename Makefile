PYTHON ?= python3
VENV ?= .venv
FLAGS ?= flags/groceries.cfg
LOGDIR ?= runs

.PHONY: train test lint tensorboard experiments bench

train: $(VENV)/installed-example
	$(VENV)/bin/python -m lird_tf.main --flagfile="$(FLAGS)" $(ARGS)

test: $(VENV)/installed-test
	$(VENV)/bin/python -m pytest $(ARGS)

lint: $(VENV)/installed-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache

tensorboard: $(VENV)/installed-example
	$(VENV)/bin/tensorboard --logdir="$(LOGDIR)" $(ARGS)

experiments: $(VENV)/installed-experiments
	$(VENV)/bin/python -m experiments $(ARGS)

bench: $(VENV)/installed-example
	$(VENV)/bin/python -m experiments.bench $(ARGS)

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

# The stem names an extra of setup.py.
$(VENV)/installed-%: setup.py | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable ".[$*]"
	touch $@
