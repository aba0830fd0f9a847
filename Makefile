BIN := .venv/bin
# A finished .venv keeps its Python, unless PYTHON names another.
PYTHON ?= $(if $(and $(wildcard .venv/.ready),$(realpath $(BIN)/python)),$(BIN)/python,python3)
MADE := .venv/.made-by-$(shell $(PYTHON) -c "import sys; print(sys.implementation.cache_tag)")
CHAPTERS ?= $(wildcard book/*.ipynb)
# Tests run side by side and fill the cores already.
test test-built validate: export OPENBLAS_NUM_THREADS = 1

.PHONY: book test test-built lab labs setup validate lint refresh benchmark pins

book: setup  ## rerun every chapter and build _build/html; PDF=--pdf adds _build/book.pdf
	$(BIN)/capslib build $(PDF)

test: lint  ## lint, type-check, unit tests, nbval
	$(BIN)/pytest -n 2 --dist worksteal -m "$(MARKS)" tests
	$(MAKE) validate

test-built: setup  ## only the tests of the built site and PDF
	$(BIN)/pytest -n 2 --dist worksteal -m built tests/test_pages.py tests/test_site.py \
		tests/test_runner.py tests/test_pdf.py

lab: setup  ## open JupyterLab on the chapters
	$(BIN)/jupyter lab --allow-root book

labs: setup  ## write the students' labs from the solved ones
	$(BIN)/python tools/make_labs.py

validate: setup  ## compare every chapter's stored outputs with a fresh run
	$(BIN)/pytest -n 2 --dist loadscope --nbval --nbval-current-env $(CHAPTERS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

refresh: setup  ## store new outputs in the chapters
	$(BIN)/python tools/refresh.py $(CHAPTERS)
	$(BIN)/nbstripout --keep-output --keep-count $(CHAPTERS)

benchmark: setup
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		--constraint requirements.txt --editable ".[bench]"
	$(BIN)/python benchmarks/run.py

pins: setup  ## write requirements.txt from pyproject.toml, with the newest versions
	$(BIN)/uv pip compile --quiet --universal --upgrade --python-version 3.15 --extra book --extra dev --extra lab \
		--no-annotate --custom-compile-command "make pins" pyproject.toml -o requirements.txt

setup: .venv/.ready

$(MADE):
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/.ready: $(MADE) requirements.txt pyproject.toml
	$(BIN)/python -m pip install --quiet --constraint requirements.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements.txt --editable .
	touch $@
