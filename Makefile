PYTHON ?= python3
BIN := .venv/bin

.PHONY: app setup test lint browser

app: .venv/app.stamp
	$(BIN)/vlm-inspector app

setup: .venv/dev.stamp

test: lint browser
	npm test --silent
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: setup node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

# The browser tests take a Chromium from PATH, or else Playwright's own.
browser: setup
	@command -v chromium >/dev/null \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq chromium; } \
		|| $(BIN)/playwright install chromium

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/app.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	@touch $@

.venv/dev.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[model,dev]'
	@touch $@ .venv/app.stamp

# Installs LLaMA-Factory, ms-swift and TRL, each in an environment of its own, and compares each with its recipe.
.PHONY: test-trainers
test-trainers: setup
	$(BIN)/python -m tests.trainers
	$(BIN)/python -m tests.trainers.preference
	$(BIN)/python -m tests.trainers.tools
	$(BIN)/python -m tests.trainers.preflight
	$(BIN)/python -m tests.trainers.prompts
	$(BIN)/python -m tests.trainers.live_prompts
	$(BIN)/python -m tests.trainers.families

.PHONY: test-sglang test-gpu benchmark-gpu
test-sglang: setup .venv-sglang/stamp
	VLM_INSPECTOR_SGLANG_PYTHON=.venv-sglang/bin/python $(BIN)/pytest -q tests/inference/test_sglang.py

test-gpu: setup
	$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch finds no CUDA device.')"
	$(BIN)/pytest -q tests/inference/test_gpu.py

benchmark-gpu: setup
	$(BIN)/python -m benchmarks.nvila

# SGLang without its CUDA kernels.
.venv-sglang/stamp: tests/inference/sglang_cpu/requirements.txt
	$(PYTHON) -m venv .venv-sglang
	.venv-sglang/bin/pip install -q -r $<
	.venv-sglang/bin/pip install -q --no-deps sglang==0.5.23
	@touch $@

# Installs and uses the app as a Space, as the Docker image and from pip. See docs/deployment.md.
.PHONY: test-shipping
test-shipping: setup browser
	$(BIN)/python -m tests.shipping

# Installs ./core beside each trainer and beside transformers 4, and uses it there.
.PHONY: test-core
test-core: setup
	$(BIN)/python -m tests.shipping.beside_trainers

.PHONY: benchmark
benchmark: setup browser
	$(BIN)/python -m benchmarks
