PYTHON ?= python3
BIN := .venv/bin
export PATH := $(PATH):$(CURDIR)/.tools/bin

.PHONY: install quickstart test test-services test-faults test-scaling test-integrations check-gpu programs lint format

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("RerankNER needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile --constraint constraints.txt --editable '.[dev]'
	@# pip would compile on one core. Some packages carry files that are not meant to compile.
	@$(BIN)/python -m compileall -qq -j 0 .venv/lib || true
	touch $@

quickstart: install
	$(BIN)/rerankner run quickstart
	@printf '\nOn text that the model has not seen:\n\n'
	@$(BIN)/rerankner predict quickstart jobs/sample/new.txt --lines --table
	@printf '\nThat corpus is a model-labelled demonstration, not a benchmark. For your own data:\n\n'
	@printf '  . $(BIN)/activate\n'
	@printf '  rerankner init YOUR_TRAINING_DATA --output mine.yaml\n'
	@printf '  rerankner run mine.yaml\n\n'

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-services: install programs
	tests/services/isolated $(BIN)/pytest tests/services/test_cluster.py

test-faults: install programs
	tests/services/isolated $(BIN)/pytest tests/services/test_faults.py

test-scaling: install programs
	tests/services/isolated $(BIN)/pytest tests/services/test_autoscaling.py
	tests/services/isolated $(BIN)/pytest tests/services/test_first_stage.py

test-integrations: install .tools/label-studio/installed .tools/spacy/installed
	.tools/spacy/bin/pip install --quiet --no-deps --force-reinstall ./light
	tests/services/isolated $(BIN)/pytest tests/services/test_integrations.py

.tools/label-studio/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --no-compile label-studio==1.23.2
	touch $@

.tools/spacy/installed: light/pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --no-compile './light[spacy]'
	touch $@

check-gpu: install
	$(BIN)/python benchmarks/check_gpu.py compact base paper

programs:
	.ci/install-programs

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix --exit-zero .
	$(BIN)/ruff format .
