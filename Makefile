PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
DEEP := .venv/installed-deep
INSTALL := $(BIN)/python -m pip install -qq --disable-pip-version-check
TEST_TOOLS := chromium strace iproute2 postgresql
PINS := uv pip compile -q pyproject.toml --universal --python-version 3.11 --no-header --no-annotate

# $(call option,--flag,VARIABLE) passes a variable that was given on make's command line. The shell reads it
# from the environment, so spaces and quotes in it stay text.
option = $(if $(and $(filter command,$(origin $(2))),$(value $(2))),$(1) "$$TUNER_$(2)")
VARIABLES := MODEL SET DATA TABLE TARGET SPEED DIRECTION CAPACITY HORIZON KNOWN KNOWN_DELAY EXPERIMENT SPACE STRATEGY \
	SITE ISSUE OUTAGES TIMEZONE TEST_FROM METRIC POOLING BUDGET FITS WORKERS SEED NAME BACKEND RAY_ADDRESS STORE PORT
$(foreach name,$(VARIABLES),$(eval export TUNER_$(name) := $$(value $(name))))

STORE_OPTION = $(call option,--store,STORE)
OPTIONS = $(call option,--set,SET) $(call option,--data,DATA) $(call option,--target,TARGET) \
	$(call option,--speed,SPEED) $(call option,--direction,DIRECTION) $(call option,--capacity,CAPACITY) \
	$(call option,--horizon,HORIZON) $(call option,--known,KNOWN) $(call option,--known-delay,KNOWN_DELAY) \
	$(call option,--outages,OUTAGES) $(call option,--site,SITE) $(call option,--issue,ISSUE) $(call option,--timezone,TIMEZONE) \
	$(call option,--table,TABLE) $(call option,--test-from,TEST_FROM) $(call option,--metric,METRIC) \
	$(call option,--pooling,POOLING) \
	$(call option,--experiment,EXPERIMENT) $(call option,--space,SPACE) $(call option,--strategy,STRATEGY) \
	$(call option,--budget,BUDGET) $(call option,--fits,FITS) $(call option,--workers,WORKERS) \
	$(call option,--seed,SEED) $(call option,--name,NAME) $(call option,--model,MODEL) \
	$(call option,--backend,BACKEND) $(call option,--ray-address,RAY_ADDRESS) $(STORE_OPTION)

.PHONY: help tune study report bench ui test test-tools deep deep-if-named pins

help:
	@echo "make tune MODEL=catboost SET=1   search one model's space (gbdt, xgboost, lightgbm, catboost, lstm, ...)"
	@echo "make study                       all four models and both input sets, default against tuned"
	@echo "make report                      rebuild the report from the store"
	@echo "make bench [QUICK=1]             measure speed beside other tools"
	@echo "make ui                          browse the runs in MLflow"
	@echo "make test                        lint, types and tests"
	@echo "make deep                        install Keras and JAX, for lstm, gru and cnn"

tune: deep-if-named
	@$(BIN)/tuner tune $(OPTIONS)

study: deep-if-named
	@$(BIN)/tuner study $(OPTIONS)

report: $(INSTALLED)
	@$(BIN)/tuner report $(STORE_OPTION)

bench: $(INSTALLED)
	@$(BIN)/python -m benchmarks $(if $(QUICK),--quick)

ui: $(INSTALLED)
	@$(BIN)/tuner ui $(STORE_OPTION) $(call option,--port,PORT)

test: $(DEEP) test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest -q -n 2 --dist loadfile

# The tests open pages in a real browser, trace every connection that a run makes, and put MLflow on PostgreSQL.
test-tools:
	@{ command -v chromium && command -v strace && command -v ip \
		&& { command -v initdb || ls /usr/lib/postgresql/*/bin/initdb; }; } >/dev/null 2>&1 \
		|| { echo "The tests need $(TEST_TOOLS). Trying apt-get, which takes root." >&2; \
			apt-get update -qq && apt-get install -y -qq $(TEST_TOOLS) >/dev/null; }

deep: $(DEEP)

# If a network is named outside a comment. A shipped experiment may be given without its folder.
deep-if-named: $(INSTALLED)
	@if { echo $(call option,,MODEL); cat -- /dev/null $(call option,,SPACE) $(call option,,EXPERIMENT) \
		|| (cd experiments && cat -- /dev/null $(call option,,EXPERIMENT)); } 2>/dev/null \
		| sed 's/#.*//' | grep -Eiqw 'lstm|gru|cnn'; then $(MAKE) -s $(DEEP); fi

# After a change to the dependencies in pyproject.toml. Needs uv.
pins:
	$(PINS) --extra dashboard --extra dev -o requirements.txt
	$(PINS) --extra deep -c requirements.txt $$(sed 's/==.*//; s/^/--no-emit-package=/' requirements.txt) -o requirements-deep.txt

$(DEEP): requirements-deep.txt $(INSTALLED)
	@echo "Installing Keras and JAX into .venv; this happens once." >&2
	@$(INSTALL) -r requirements.txt -r requirements-deep.txt >&2
	@touch $@

$(INSTALLED): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "tuner needs Python 3.11 to 3.14. Name one: make PYTHON=python3.12 ...")'
	@echo "Installing into .venv; this happens once." >&2
	@$(PYTHON) -m venv .venv
	@$(INSTALL) -r requirements.txt -e . >&2
	@$(BIN)/python -c 'import tuner.exact; tuner.exact.warm_up(); tuner.exact.warm_up(weighted=True)'
	@touch $@
