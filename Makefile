PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
SAMPLE := qa_plugins/sample

.PHONY: install demo test lint bench

install: .venv/installed

.venv/installed: setup.py requirements-answer.txt constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --no-warn-conflicts --constraint constraints.txt --editable '.[dev]'
	$(PIP) --no-deps allennlp==2.10.1 allennlp-models==2.10.1
	touch $@

demo: install
	$(BIN)/allennlp qa-finetune builtin:compact $(SAMPLE)/sample.json $(SAMPLE)/held_out.json \
		-s runs/demo --force
	$(BIN)/allennlp evaluate runs/demo/model.tar.gz $(SAMPLE)/held_out.json
	@cat $(SAMPLE)/unseen.jsonl
	$(BIN)/allennlp predict runs/demo/model.tar.gz $(SAMPLE)/unseen.jsonl
	@echo
	@echo "The shipped reader was fine-tuned on 48 model-labelled questions, and calibrated and"
	@echo "scored on 24 others. It had not seen the last three. To train from scratch on SQuAD 2.0:"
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
