# The corpora and reference tools, which only the targets below "Real data" need.
export SHARED ?= ../shared
export LIBTORCH ?= $(CURDIR)/.libtorch/torch
export FLICKR := $(CURDIR)/.work/flickr30k
export ENTIFLOW := $(CURDIR)/target/release/entiflow
export ENTIFLOW_LIGHT := $(CURDIR)/target/entiflow-light
# The benchmarks' baseline, kept outside the tree.
RELEASE := 742d7dc
RELEASE_ROOT := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/entiflow/$(RELEASE)
export ENTIFLOW_RELEASED := $(RELEASE_ROOT)/bin/entiflow
export TRANSFORMERS_PYTHON := $(CURDIR)/.work/transformers/bin/python
export TORCH_PYTHON := $(CURDIR)/.work/beside-torch/bin/python
export PICTURES := $(CURDIR)/.work/pictures
# The tools are installed without bytecode, and Ray and Spark start many processes that would each compile it anew.
unexport PYTHONDONTWRITEBYTECODE
PREFIX ?= /usr/local
PYTHON ?= python3
WORDNET ?= /usr/share/wordnet
DICTIONARY ?= /usr/share/dict/american-english-huge
TRAINING := $(addprefix .work/gold/,coco-val2017.jsonl coco-more.jsonl long-captions.jsonl refcoco.jsonl refcoco-more.jsonl written.jsonl places.jsonl)
GRAPHS := .work/gold/graphs.csv .work/gold/plain-sentences.csv models/labels/graphs-written.csv
TOOLS := .work/python/bin
WITH_HIGHS := PKG_CONFIG_PATH=$(CURDIR)/.work/highs/lib/pkgconfig LD_LIBRARY_PATH=$(CURDIR)/.work/highs/lib

# On Linux, libtorch_cpu names two of NVIDIA's small libraries, though it needs no driver.
WHEELS := torch==2.11.0
ifeq ($(shell uname -sm),Linux x86_64)
WHEELS += nvidia-cuda-runtime==13.0.96 nvidia-cuda-cupti==13.0.85
endif

.PHONY: libtorch build light wheel install-wheel install run test lint tools schemas
.PHONY: test-system test-python test-install test-highs test-real model pixel-heads facts-and-support variants
.PHONY: bench-speed bench-facts bench-long-captions bench-decisions bench-memory bench-relations bench-pictures bench-update bench-scale bench-python
.DELETE_ON_ERROR:

# build.rs checks the version too, but torch-sys's C++ may fail before it runs.
libtorch: | $(LIBTORCH)
	@grep -qs 'TORCH_VERSION_MINOR 11$$' $(LIBTORCH)/include/torch/headeronly/version.h || \
		{ echo "entiflow needs libtorch 2.11, and $(LIBTORCH) is not that. Unset LIBTORCH, and make fetches it." >&2; exit 1; }

build: libtorch
	cargo build --release --locked

# It shares the full build's compiled dependencies, and leaves that build's binary alone.
light:
	CARGO_BUILD_BUILD_DIR=target cargo build --release --locked --no-default-features --target-dir target/light
	cp -f target/light/release/entiflow $(ENTIFLOW_LIGHT)

# It shares all that the light build has compiled.
wheel: $(TOOLS)/.installed
	rm -rf target/wheels
	$(TOOLS)/maturin build --release

# Into the environment of the tools, for the tests and benchmarks.
install-wheel: wheel
	$(TOOLS)/pip install --quiet --force-reinstall --no-deps target/wheels/*.whl

# The libraries keep their places relative to each other, as they find each other by them.
install: INTO = $(DESTDIR)$(PREFIX)
install: build
	mkdir -p "$(INTO)/bin" "$(INTO)/lib/entiflow/torch/lib"
	cp -f $(ENTIFLOW) "$(INTO)/bin"
	cd $(LIBTORCH)/lib && for library in *; do \
		case $$library in *cuda*|*python*) ;; *) cp -Rf $$library "$(INTO)/lib/entiflow/torch/lib" || exit;; esac; done
	for library in $(wildcard $(LIBTORCH)/../nvidia/cu13/lib/libcu[dp][at][ri]*.so*); do \
		mkdir -p "$(INTO)/lib/entiflow/nvidia/cu13/lib" && cp -f $$library "$(INTO)/lib/entiflow/nvidia/cu13/lib" || exit; done
	cd "$(INTO)" && mkdir -p share/bash-completion/completions share/zsh/site-functions share/fish/vendor_completions.d
	$(ENTIFLOW) completions bash > "$(INTO)/share/bash-completion/completions/entiflow"
	$(ENTIFLOW) completions zsh > "$(INTO)/share/zsh/site-functions/_entiflow"
	$(ENTIFLOW) completions fish > "$(INTO)/share/fish/vendor_completions.d/entiflow.fish"

run: light
	$(ENTIFLOW_LIGHT) annotate examples/scenes.jsonl -o target/example --overwrite
	$(ENTIFLOW_LIGHT) show target/example savanna

test: libtorch
	cargo test --release --locked

lint: libtorch $(TOOLS)/.installed node_modules
	cargo fmt --check
	cargo clippy --all-targets -- -D warnings
	cargo clippy --no-default-features -- -D warnings
	cargo fmt --check -p entiflow-python
	cargo clippy -p entiflow-python -- -D warnings
	$(TOOLS)/ruff check
	$(TOOLS)/ruff format --check
	$(TOOLS)/mypy --strict --ignore-missing-imports models/recipe benches examples python/entiflow
	npm run --silent lint

schemas: | $(LIBTORCH)
	UPDATE_SCHEMAS=1 cargo test --release --lib schemas

# Other tools' files and readers, Chromium and Firefox, an S3 server, network namespaces and a full disk. The last two need root.
test-system: build light install-wheel | .work/seaweedfs .work/geckodriver
	PATH=$(CURDIR)/.work/seaweedfs/bin:$(CURDIR)/.work/geckodriver/bin:$$PATH $(TOOLS)/pytest tests/system

# The Python package beside other libraries, in a notebook, and in Ray and Spark. Those two need root, and Spark needs Java 17.
test-python: install-wheel | .work/beside-torch
	$(TORCH_PYTHON) -m pip install --quiet --force-reinstall --no-deps target/wheels/*.whl
	$(TOOLS)/pytest tests/python

test-install: libtorch wheel
	tests/install.sh
	tests/install_python.sh

# Optimising the crate would take far longer than these few tests do.
test-highs: | $(LIBTORCH) .work/highs
	$(WITH_HIGHS) cargo test --release --locked --config profile.release.package.entiflow.opt-level=0 --features highs --lib inference

# Real data

# Fetches all that the checks need, so that it can be done while cargo builds.
tools: $(TOOLS)/.installed node_modules | .work/seaweedfs .work/geckodriver .work/highs .work/beside-torch $(PICTURES)

test-real: build $(TOOLS)/.installed | $(PICTURES) .work/transformers
	$(TOOLS)/pytest -ra tests/real_data

model: build $(TRAINING) .work/gold/tuning.jsonl .work/words.tsv | $(FLICKR)
	$(ENTIFLOW) train $(FLICKR)/train.txt $(TRAINING) --words .work/words.tsv --device cpu \
		--pipeline models/recipe/built-in.toml --calibrate .work/gold/tuning.jsonl -o models/entiflow.model
	$(MAKE) -o build pixel-heads
	$(MAKE) -o build facts-and-support

pixel-heads: build .work/gold/pictured-places.jsonl | $(PICTURES)
	head -n 600 $(FLICKR)/train-pictures.txt > $(FLICKR)/train-pictures-600.txt
	$(ENTIFLOW) train $(FLICKR)/train-pictures-600.txt $(SHARED)/data/coco-labelled/train.jsonl \
		.work/gold/pictured-places.jsonl --pipeline pixel-heads --model models/entiflow.model --images $(PICTURES) --cache .work/seen -o models/entiflow.model

facts-and-support: build $(GRAPHS) .work/gold/wrong-captions.jsonl
	$(ENTIFLOW) train $(SHARED)/data/factual/train.csv $(GRAPHS) \
		--support $(SHARED)/data/coco-more/scenes.jsonl.gz --support .work/gold/wrong-captions.jsonl \
		--pipeline models/recipe/built-in.toml --device cpu --model models/entiflow.model -o models/entiflow.model

variants: .work/gold/coco-val2017.jsonl | $(LIBTORCH) $(PICTURES) .work/highs
	$(WITH_HIGHS) cargo build --release --locked --features highs
	$(WITH_HIGHS) $(PYTHON) benches/variants.py .work/gold/coco-val2017.jsonl .work/variants docs/variants.md

bench-speed: light | $(LIBTORCH) $(ENTIFLOW_RELEASED) $(FLICKR) .work/peer
	PEER_PYTHON=.work/peer/bin/python cargo bench --bench speed

bench-long-captions: | $(LIBTORCH) .work/peer
	PEER_PYTHON=.work/peer/bin/python cargo bench --bench long_captions

bench-facts: light | $(LIBTORCH) $(ENTIFLOW_RELEASED) .work/peer/bin/.scene-graph-parser
	PEER_PYTHON=.work/peer/bin/python cargo bench --bench facts

bench-decisions: light | $(LIBTORCH) $(ENTIFLOW_RELEASED) $(FLICKR)
	cargo bench --bench decisions

bench-memory: light | $(LIBTORCH)
	cargo bench --bench memory

bench-relations: | $(LIBTORCH) $(FLICKR) .work/highs
	$(WITH_HIGHS) cargo bench --features highs --bench relation_inference

bench-pictures: build | .work/transformers
	$(TRANSFORMERS_PYTHON) benches/pictures.py $(ENTIFLOW) $(addprefix $(SHARED)/data/coco-labelled/,train.jsonl images)

bench-update: light | $(LIBTORCH)
	cargo bench --bench update

# BEFORE may name another build, to compare one worker with.
bench-scale: light $(TOOLS)/.installed .work/val2017.jsonl
	$(TOOLS)/python benches/scale.py $(ENTIFLOW_LIGHT) .work/val2017.jsonl $(BEFORE:%=--before %)

bench-python: install-wheel .work/val2017.jsonl
	$(TOOLS)/python benches/python_package.py .work/val2017.jsonl

# What the targets above fetch or derive

$(CURDIR)/.libtorch/torch:
	$(PYTHON) -m pip install --no-compile --no-deps --target .libtorch $(WHEELS)

$(ENTIFLOW_RELEASED): | $(LIBTORCH)
	cargo install --locked --git file://$(CURDIR) --rev $(RELEASE) --root $(RELEASE_ROOT)

$(TOOLS)/.installed: requirements-dev.txt
	$(PYTHON) -m venv .work/python
	$(TOOLS)/pip install --quiet --no-compile -r $<
	touch $@

.work/highs .work/seaweedfs .work/geckodriver:
	micromamba create --quiet -y -p $(CURDIR)/$@ -c conda-forge $(@F)

node_modules: package.json
	npm install --silent --no-package-lock
	touch $@

.work/transformers:
	micromamba create --quiet -y -p $(CURDIR)/$@ -c conda-forge python=3.12 pytorch-cpu torchvision transformers pillow

.work/beside-torch: | .work/transformers
	$(TRANSFORMERS_PYTHON) -m venv --system-site-packages $@
	$(TORCH_PYTHON) -m pip install --quiet --no-compile $$(grep '^pyarrow==' requirements-dev.txt)

.work/peer:
	micromamba create --quiet -y -p $(CURDIR)/$@ -c conda-forge python=3.12 spacy spacy-model-en_core_web_sm click

.work/peer/bin/.scene-graph-parser: | .work/peer
	.work/peer/bin/python -m pip install --quiet SceneGraphParser==0.1.0
	touch $@

$(FLICKR):
	mkdir -p $@.partial
	tar -xf $(SHARED)/data/flickr30k/annotations.tar.xz -C $@.partial
	cp $(SHARED)/data/flickr30k/*.txt $@.partial
	mv $@.partial $@

# Both corpora's pictures, and each Flickr30k split's ids that have one.
$(PICTURES): | $(FLICKR)
	mkdir -p $@.partial
	tar -xf $(SHARED)/data/flickr30k/images.tar --strip-components 1 -C $@.partial
	for split in train val test; do \
		ls $@.partial | sed 's/.jpg$$//' | grep -Fxf - $(FLICKR)/$$split.txt > $(FLICKR)/$$split-pictures.txt; done
	cp $(SHARED)/data/coco-labelled/images/* $@.partial
	mv $@.partial $@

JOIN := $(PYTHON) models/recipe/join_labels.py
COCO_MORE := $(SHARED)/data/coco-more/scenes.jsonl.gz
LONG_CAPTIONS := $(SHARED)/data/long-captions/unlabelled.jsonl.gz
CORPUS_coco-val2017 := .work/val2017.jsonl
CORPUS_coco-more := $(COCO_MORE)
CORPUS_written := $(COCO_MORE)
CORPUS_long-captions := $(LONG_CAPTIONS)
CORPUS_refcoco := $(SHARED)/data/refcoco/train.jsonl.gz
CORPUS_refcoco-more := $(CORPUS_refcoco)

.work/gold:
	mkdir -p $@

.work/val2017.jsonl: | .work/gold
	$(PYTHON) $(SHARED)/tools/coco_scenes.py $(addprefix $(SHARED)/data/coco-val2017/,captions.json instances.json) > $@

.work/gold/coco-val2017.jsonl: .work/val2017.jsonl

.work/gold/%.jsonl: models/labels/%.jsonl | .work/gold
	$(JOIN) $(CORPUS_$*) $< > $@

.work/gold/tuning.jsonl: models/labels/long-captions-tuning.jsonl | .work/gold
	$(JOIN) $(LONG_CAPTIONS) $< | cat $(SHARED)/data/coco-labelled/train.jsonl - > $@

.work/gold/graph%.csv: models/labels/graph%.jsonl | .work/gold
	$(PYTHON) models/recipe/join_graphs.py $(SHARED)/data $< > $@

.work/gold/plain-sentences.csv: models/recipe/plain_sentences.py | .work/gold
	$(PYTHON) $< 800 > $@

.work/gold/wrong-captions.jsonl: models/labels/wrong-captions.jsonl | .work/gold
	$(PYTHON) models/recipe/join_wrong_captions.py $(COCO_MORE) $< > $@

.work/gold/wrong-captions-tuning.jsonl: models/labels/wrong-captions-tuning.jsonl | .work/gold
	$(PYTHON) models/recipe/join_wrong_captions.py $(COCO_MORE) $< --with-true > $@

.work/gold/places.jsonl: models/recipe/place_scenes.py | .work/gold
	$(PYTHON) $< $(COCO_MORE) 3000 > $@

.work/gold/pictured-places.jsonl: models/recipe/place_scenes.py | .work/gold
	$(PYTHON) $< $(SHARED)/data/coco-labelled/train.jsonl 200 > $@

.work/words.tsv: models/recipe/word_table.py $(wildcard src/text/lists/*) $(TRAINING) | $(TOOLS)/.installed $(FLICKR)
	$(PYTHON) $(SHARED)/tools/flickr_gold.py $(FLICKR) $(FLICKR)/train.txt > .work/flickr-train.jsonl
	$(TOOLS)/python $< $(WORDNET) $(DICTIONARY) .work/flickr-train.jsonl $(TRAINING) > $@
