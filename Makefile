# Each target installs its own dependencies. ARGS is passed to its command: make test ARGS="-k splitter"
export PATH := $(CURDIR)/.venv/bin:$(PATH):/usr/sbin
BIN := .venv/bin
# Without cached bytecode, every service that starts spends 2 s more on its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check-deploy lint format clean

demo:  ## Run the whole stack on simulated cameras
	@deploy/setup.sh run
	@$(BIN)/python deploy/compile_kernels.py
	@exec $(BIN)/sammi demo $(ARGS)

test:  ## Run the tests on three workers, since many of them wait for servers
	@deploy/setup.sh test
	@$(BIN)/python deploy/compile_kernels.py --all
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

check-deploy:  ## Build and run the image, and check Compose and every overlay. Linux, as root, with no Docker
	@deploy/setup.sh deploy
	@$(BIN)/python deploy/compile_kernels.py
	$(BIN)/pytest tests/deploy -o python_files='test_*.py check_*.py' --timeout 3600 --durations=5 $(ARGS)

lint:  ## Check style, types and the direction of imports
	@deploy/setup.sh lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

format:  ## Apply the formatters and the linters' automatic fixes
	@deploy/setup.sh lint
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	npm run --silent format

clean:  ## Remove the environment and the downloaded programs
	rm -rf .venv .tools node_modules
