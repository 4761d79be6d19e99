# `make demo` and `make test` install whatever is missing. LLVM=22 builds against that version.
LLVM ?= 19
WHEEL_LLVM ?= 22
PYTHON ?= python3
VENV ?= .venv

BIN := $(VENV)/bin
WHEEL := build/wheel-$(WHEEL_LLVM)
llvm_packages = clang-$(1) llvm-$(1)-dev libpolly-$(1)-dev
PACKAGES := $(call llvm_packages,$(LLVM)) g++ cmake ninja-build python3-venv python3-dev
DEV_PACKAGES := llvm-$(LLVM)-tools clang-format-19 libomp-$(LLVM)-dev libopenblas-dev chromium git
NATIVE := CMakeLists.txt pyproject.toml $(wildcard konrul_pass/* csrc/*)
# These test the language, the printers and the models, whatever the version of LLVM.
WITHOUT_LLVM := einsum embed fuzz/test_parser.py guess/test_training.py \
	$(foreach name,c dropin interface libm pure taco,export/test_$(name).py)
LLVM_TESTS := $(addprefix --ignore=tests/,$(WITHOUT_LLVM))

.PHONY: demo test test-wheel test-install lint bench clean

demo: $(VENV)/.built-$(LLVM)
	@cat examples/matmul.c
	$(BIN)/konrul lift examples/matmul.c

test: $(VENV)/.dev-$(LLVM)
	$(BIN)/pytest -n auto

# The tests that depend on LLVM, on a wheel for the other version. It is built from the sdist, and
# its environment borrows every other package from $(VENV), which stays as it is.
test-wheel: $(VENV)/.dev-$(LLVM)
	scripts/apt-install $(call llvm_packages,$(WHEEL_LLVM)) llvm-$(WHEEL_LLVM)-tools
	rm -rf $(WHEEL)
	KONRUL_LLVM=$(WHEEL_LLVM) $(BIN)/python -m build --outdir $(WHEEL)/dist
	$(BIN)/python -m venv --without-pip $(WHEEL)
	$(BIN)/pip --python $(WHEEL)/bin/python install --quiet --no-deps $(WHEEL)/dist/*.whl
	realpath $(VENV)/lib/python*/site-packages > $$(echo $(WHEEL)/lib/python*)/site-packages/borrowed.pth
	$(WHEEL)/bin/konrul doctor | grep 'LLVM: $(WHEEL_LLVM)\.'
	$(WHEEL)/bin/python -m pytest -n auto $(LLVM_TESTS)

test-install: $(VENV)/.dev-$(LLVM)
	KONRUL_LLVM=$(LLVM) $(BIN)/pytest tests/packaging/routes.py

lint: $(VENV)/.dev-$(LLVM)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict python
	$(BIN)/lint-imports
	clang-format-19 --dry-run --Werror konrul_pass/* csrc/*

bench: $(VENV)/.dev-$(LLVM)
	$(BIN)/python benchmarks/report.py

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
