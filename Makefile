# `make help` lists the targets; docs/reproducing.md explains the variables.

ifeq ($(GPU),1)
  VENV := .venv-gpu
  LOCK := requirements/gpu.txt
  DEVICE ?= gpu
  export HERE_GLUON_GPU := 1
else
  VENV := .venv
  LOCK := requirements/cpu.txt
endif
INSTALLED := $(VENV)/.installed
PYTHON := $(VENV)/bin/python

# Values reach the shell through the environment, so spaces, quotes and Chinese in them stay text.
VARIABLES := DATASET DATA SEEDS MODELS JOBS OUT SCHEDULER FOLDS DEVICE RANKINGS SET CONFIG OLDER_CODE
$(foreach name,$(VARIABLES),$(eval override $(name) := $$(value $(name)))$(eval export $(name)))
option = $${$(1):+"--$(shell echo $(1) | tr A-Z_ a-z-)=$$$(1)"}
OPTIONS = $(foreach name,$(VARIABLES),$(call option,$(name))) $(if $(filter 1,$(REDRAW)),--redraw)

STUDIES := reproduce prepare train evaluate report ablations sweeps jman export-split
.PHONY: help install test lint verify notebooks lab bench lock $(STUDIES)
.NOTPARALLEL:

help:
	@echo "make reproduce DATASET=I   Tables 1, 2 and 4: prepare, train, evaluate and report, each also a target"
	@echo "make ablations | sweeps    Table 3 | Figs. 5 and 6"
	@echo "make jman                  the JMAN poster's table"
	@echo "make export-split          the split and candidates, for a model in another framework"
	@echo "make verify                the code against the papers' equations; writes runs/verify.html"
	@echo "make lab                   the notebooks in JupyterLab"
	@echo "make install | test | lint | notebooks | bench | lock"
	@echo "Variables: $(VARIABLES) REDRAW GPU"

install: $(INSTALLED)

$(INSTALLED): $(LOCK) setup.py .python-version
	@sh requirements/install.sh $(VENV) $(LOCK)
	@touch $@

$(STUDIES): $(INSTALLED)
	@$(PYTHON) -m here_gluon.reproduce $@ $(OPTIONS)

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(PYTHON) -m pytest --numprocesses auto --dist loadfile

lint: $(INSTALLED)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

verify: $(INSTALLED)
	@$(VENV)/bin/here-gluon verify $(call option,DEVICE) --html "$${OUT:-runs}/verify.html" --overwrite

notebooks: $(INSTALLED)
	$(PYTHON) notebooks/run.py

lab: $(INSTALLED)
	$(PYTHON) -m jupyterlab --ip=127.0.0.1 --ServerApp.root_dir=. --LabApp.default_url=/lab/tree/notebooks $(LAB)

# PyTorch gets its own environment: it needs a newer NumPy than MXNet allows.
.venv-bench/.installed: experiments/bench/requirements.txt | $(INSTALLED)
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --requirement $<
	@touch $@

bench: $(INSTALLED) .venv-bench/.installed
	$(PYTHON) experiments/bench/run.py --torch-python .venv-bench/bin/python $(BENCH)

# `encoder` is left out, since it brings several GiB of PyTorch.
LOCKED_EXTRAS := sample serve onnx parquet bench cluster notebooks dev
COMPILE = $$(command -v uv || echo .tools/bin/uv) pip compile setup.py $(LOCKED_EXTRAS:%=--extra %) \
	--python $(PYTHON) --no-header --no-annotate --quiet --no-cache
lock: $(INSTALLED)
	HERE_GLUON_GPU=0 $(COMPILE) --upgrade --output-file requirements/cpu.txt
	HERE_GLUON_GPU=1 $(COMPILE) --upgrade --constraint requirements/cpu.txt --output-file requirements/gpu.txt
