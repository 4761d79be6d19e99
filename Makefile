# `make demo` and `make test` install whatever is missing. LLVM=22 builds against that version.
LLVM ?= 19
PYTHON ?= python3
VENV ?= .venv

BIN := $(VENV)/bin
PACKAGES := clang-$(LLVM) llvm-$(LLVM)-dev libpolly-$(LLVM)-dev g++ cmake ninja-build python3-venv python3-dev
DEV_PACKAGES := llvm-$(LLVM)-tools clang-format-$(LLVM) libomp-$(LLVM)-dev libopenblas-dev chromium
NATIVE := CMakeLists.txt pyproject.toml $(wildcard konrul_pass/* csrc/*)

.PHONY: demo test lint bench clean

demo: $(VENV)/.built-$(LLVM)
	@cat examples/matmul.c
	$(BIN)/konrul lift examples/matmul.c

test: $(VENV)/.dev-$(LLVM)
	$(BIN)/pytest -n auto

lint: $(VENV)/.dev-$(LLVM)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict python
	clang-format-$(LLVM) --dry-run --Werror konrul_pass/* csrc/*

bench: $(VENV)/.dev-$(LLVM)
	$(BIN)/python benchmarks/lifting.py

clean:
	rm -rf $(VENV) build

$(VENV)/.built-$(LLVM): $(NATIVE)
	scripts/apt-install $(PACKAGES)
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	KONRUL_LLVM=$(LLVM) $(BIN)/pip install --quiet --editable . --config-settings build-dir=build/llvm-$(LLVM)
	rm -f $(VENV)/.built-* && touch $@

$(VENV)/.dev-$(LLVM): $(VENV)/.built-$(LLVM)
	scripts/apt-install $(DEV_PACKAGES)
	$(BIN)/python -c 'import tomllib; extras = tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]; print(*(r for rs in extras.values() for r in rs if not r.startswith("konrul")), sep="\n")' > $(VENV)/dev.txt
	$(BIN)/pip install --quiet --requirement $(VENV)/dev.txt
	touch $@
