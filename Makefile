# The corpora and reference tools, which only the targets below "Real data" need.
export SHARED ?= ../shared
export LIBTORCH ?= $(CURDIR)/.libtorch/torch
export FLICKR := $(CURDIR)/.work/flickr30k
export ENTIFLOW := $(CURDIR)/target/release/entiflow
PYTHON ?= python3
WORDNET ?= /usr/share/wordnet
TOOLS := .work/python/bin
WITH_HIGHS := PKG_CONFIG_PATH=$(CURDIR)/.work/highs/lib/pkgconfig LD_LIBRARY_PATH=$(CURDIR)/.work/highs/lib

# On Linux, libtorch_cpu names two of NVIDIA's small libraries, though it needs no driver.
WHEELS := torch==2.11.0
ifeq ($(shell uname -sm),Linux x86_64)
WHEELS += nvidia-cuda-runtime==13.0.96 nvidia-cuda-cupti==13.0.85
endif

.PHONY: build run test lint schemas test-system test-highs test-real model variants bench-speed bench-memory bench-relations
.DELETE_ON_ERROR:

build: | $(LIBTORCH)
	cargo build --release --locked

run: build
	$(ENTIFLOW) annotate examples/scenes.jsonl -o target/example --overwrite
	$(ENTIFLOW) show target/example savanna

test: | $(LIBTORCH)
	cargo test --release --locked

lint: $(TOOLS)/.installed | $(LIBTORCH)
	cargo fmt --check
	cargo clippy --all-targets -- -D warnings
	$(TOOLS)/ruff check
	$(TOOLS)/ruff format --check
	$(TOOLS)/mypy --strict models/recipe benches

schemas: | $(LIBTORCH)
	UPDATE_SCHEMAS=1 cargo test --release --lib schemas

# Other tools' files, an S3 server, network namespaces and a full disk. The last two need root.
test-system: build $(TOOLS)/.installed | .work/seaweedfs
	PATH=$(CURDIR)/.work/seaweedfs/bin:$$PATH $(TOOLS)/pytest tests/system

test-highs: | $(LIBTORCH) .work/highs
	$(WITH_HIGHS) cargo test --release --locked --features highs --lib inference

# Real data

test-real: build $(TOOLS)/.installed | $(FLICKR)
	$(TOOLS)/pytest tests/real_data

model: build .work/coco-labels.jsonl .work/words.tsv | $(FLICKR)
	$(ENTIFLOW) train $(FLICKR)/train.txt .work/coco-labels.jsonl --words .work/words.tsv --device cpu \
		--calibrate $(SHARED)/data/coco-labelled/train.jsonl -o models/entiflow.model

variants: .work/coco-labels.jsonl | $(LIBTORCH) $(FLICKR) .work/highs
	$(WITH_HIGHS) cargo build --release --locked --features highs
	$(WITH_HIGHS) $(PYTHON) benches/variants.py .work/coco-labels.jsonl .work/variants docs/variants.md

bench-speed: | $(LIBTORCH) .work/peer
	PEER_PYTHON=.work/peer/bin/python cargo bench --bench speed

bench-memory: | $(LIBTORCH)
	cargo bench --bench memory

bench-relations: | $(LIBTORCH) $(FLICKR) .work/highs
	$(WITH_HIGHS) cargo bench --features highs --bench relation_inference

# What the targets above fetch or derive

$(CURDIR)/.libtorch/torch:
	$(PYTHON) -m pip install --no-compile --no-deps --target .libtorch $(WHEELS)

$(TOOLS)/.installed: requirements-dev.txt
	$(PYTHON) -m venv .work/python
	$(TOOLS)/pip install --quiet --no-compile -r $<
	touch $@

.work/highs .work/seaweedfs:
	micromamba create --quiet -y -p $(CURDIR)/$@ -c conda-forge $(@F)

.work/peer:
	micromamba create --quiet -y -p $(CURDIR)/$@ -c conda-forge python=3.12 spacy spacy-model-en_core_web_sm click

$(FLICKR):
	mkdir -p $@.partial
	tar -xf $(SHARED)/data/flickr30k/annotations.tar.xz -C $@.partial
	cp $(SHARED)/data/flickr30k/*.txt $@.partial
	mv $@.partial $@

.work/coco-labels.jsonl: models/labels/coco-val2017.jsonl
	mkdir -p .work
	$(PYTHON) $(SHARED)/tools/coco_scenes.py $(addprefix $(SHARED)/data/coco-val2017/,captions.json instances.json) > .work/val2017.jsonl
	$(PYTHON) models/recipe/coco_labels.py .work/val2017.jsonl $< > $@

.work/words.tsv: models/recipe/word_table.py .work/coco-labels.jsonl | $(TOOLS)/.installed $(FLICKR)
	$(PYTHON) $(SHARED)/tools/flickr_gold.py $(FLICKR) $(FLICKR)/train.txt > .work/flickr-train.jsonl
	$(TOOLS)/python $< $(WORDNET) .work/flickr-train.jsonl .work/coco-labels.jsonl > $@
