PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
SAMPLE := qa_plugins/sample

.PHONY: install demo test lint bench

install: .venv/installed

.venv/installed: setup.py constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --no-warn-conflicts --constraint constraints.txt --editable '.[dev]'
	$(PIP) --no-deps allennlp==2.10.1 allennlp-models==2.10.1
	touch $@

demo: install
	QA_TRAIN=$(SAMPLE)/sample.json QA_DEV=$(SAMPLE)/sample.json QA_VECTORS=none QA_TEACHER= \
		$(BIN)/allennlp train demo --force
	$(BIN)/allennlp evaluate runs/demo/model.tar.gz $(SAMPLE)/sample.json
	$(BIN)/allennlp predict runs/demo/model.tar.gz $(SAMPLE)/questions.jsonl
	@echo
	@echo "That was a check of the set-up. The model learnt 48 model-labelled questions by heart"
	@echo "and was scored on the same ones, so it cannot answer others. To train on SQuAD 2.0:"
	@echo
	@echo "    $(BIN)/allennlp train qanet_bidaf"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses 2

# make bench DATA=dev-v2.0.json [ONLY="train predict"]
bench: install
	$(BIN)/python -m benchmarks $(DATA) $(ONLY)
