//! Checks libtorch's version, and records its folder in the binary, so that it runs with no environment variables.

use std::path::Path;

/// The one that tch's bindings are generated from.
const LIBTORCH_VERSION: [&str; 2] = ["2", "11"];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if cfg!(feature = "torch") {
        link_libtorch();
    }
}

fn link_libtorch() {
    let folder = std::env::var("DEP_TCH_LIBTORCH_LIB").expect("torch-sys names libtorch's folder");
    let headers = ["torch/headeronly/version.h", "torch/csrc/api/include/torch/version.h"];
    let headers = headers.map(|header| Path::new(&folder).with_file_name("include").join(header));
    let text: String = headers.iter().filter_map(|header| std::fs::read_to_string(header).ok()).collect();
    let found = ["MAJOR", "MINOR"].map(|part| {
        let definition = format!("#define TORCH_VERSION_{part} ");
        text.lines().find_map(|line| line.strip_prefix(&definition)).unwrap_or("?").trim()
    });
    if found != LIBTORCH_VERSION {
        let [found, needed] = [found, LIBTORCH_VERSION].map(|version| version.join("."));
        println!(
            "cargo::error=entiflow needs libtorch {needed}, and {folder} has {found}. Run `pip install --target DIR \
             torch=={needed}.0` and build with LIBTORCH=DIR/torch, or unset LIBTORCH and run `make build`."
        );
    }
    // `make install` puts the libraries beside the binary.
    let origin = if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "macos") {
        "@loader_path"
    } else {
        "$ORIGIN"
    };
    println!("cargo::rustc-link-arg=-Wl,-rpath,{origin}/../lib/entiflow/torch/lib,-rpath,{folder}");
}
