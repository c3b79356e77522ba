#!/bin/sh
# Each way of installing gives a binary that annotates the example, outside the checkout and with no environment.
set -eu
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp examples/scenes.jsonl "$work"

annotates() {
    (cd "$work" && env -i "$1/bin/entiflow" annotate scenes.jsonl -o "$1/out" && env -i "$1/bin/entiflow" show "$1/out" savanna | grep -q 'giraffe')
}

make install PREFIX="$work/make"
annotates "$work/make"
test -z "$(ldd "$work/make/bin/entiflow" | grep "$LIBTORCH")"

# These share the checkout's built dependencies, so the last line puts its own binary back.
cargo package --locked --no-verify
tar -xf target/package/entiflow-*.crate -C "$work"
cd "$work"
install_quickly() {
    cargo install --locked --target-dir "$checkout/target" --config profile.release.package.entiflow.opt-level=0 "$@"
}
install_quickly --root "$work/git" --git "file://$checkout"
annotates "$work/git"
install_quickly --root "$work/crate" --path entiflow-*/
annotates "$work/crate"

mkdir -p "$work/old/lib" "$work/old/include/torch/headeronly"
printf '#define TORCH_VERSION_MAJOR 2\n#define TORCH_VERSION_MINOR 7\n' > "$work/old/include/torch/headeronly/version.h"
make -C "$checkout" build LIBTORCH="$work/old" 2>&1 | grep -q 'needs libtorch 2.11'
make -C "$checkout" build
