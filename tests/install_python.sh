#!/bin/sh
# Each way of installing the Python package works in a fresh environment, outside the checkout and with no libtorch.
set -eu
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset LIBTORCH LD_LIBRARY_PATH
cp examples/scenes.jsonl "$work"
sed -n '/^```python$/,/^```$/p' README.md | sed '/^```$/q' | grep -v '^```' > "$work/readme.py"
.work/python/bin/maturin sdist --out "$work"
cd "$work"

installs() {
    environment=$work/$1
    shift
    python3 -m venv "$environment"
    "$environment/bin/pip" install --quiet --no-compile "$@"
    env -i "$environment/bin/python" readme.py | grep -q 'frisbee'
    env -i "$environment/bin/entiflow" annotate scenes.jsonl -o "$environment/out"
    env -i "$environment/bin/entiflow" show "$environment/out" savanna | grep -q 'giraffe'
}

wheel=$(echo "$checkout"/target/wheels/entiflow-*-abi3-*.whl)
test "$(wc -c < "$wheel")" -lt 30000000
# With the oldest pyarrow that the package allows.
installs wheel "$wheel" 'pyarrow==19.*'
test -z "$(ldd wheel/lib/*/site-packages/entiflow/_native.abi3.so | grep -e torch -e stdc++ -e libpython)"

# These share the checkout's built dependencies, and the last two do not optimise entiflow itself.
export CARGO_BUILD_BUILD_DIR="$checkout/target" CARGO_TARGET_DIR="$work/target"
installs folder "$checkout"
export MATURIN_PEP517_ARGS='--config profile.release.package.entiflow.opt-level=0'
installs git "git+file://$checkout"
installs sdist entiflow-*.tar.gz
