//! Finding GPUs, and libtorch's threads.

use std::cell::Cell;
use std::sync::LazyLock;

use crate::error::{Error, Result};
use crate::model::Device;

/// The number of GPUs, or why there are none.
///
/// The linker drops libtorch's CUDA half, as nothing names its symbols. It has to be loaded before
/// libtorch is first asked about devices, because libtorch keeps that answer.
static GPUS: LazyLock<Result<usize, String>> = LazyLock::new(|| {
    if !cfg!(target_os = "linux") {
        return Err("CUDA is supported on Linux only".into());
    }
    // SAFETY: these are NVIDIA's and PyTorch's own libraries, whose initialisers only register themselves.
    let load = |name: &str| unsafe { libloading::Library::new(name) }.map(std::mem::forget);
    load("libcuda.so.1").map_err(|_| NO_DRIVER)?;
    load("libtorch_cuda.so").map_err(|cause| {
        format!(
            "libtorch's CUDA libraries did not load ({cause}); set LD_LIBRARY_PATH to torch/lib of a full PyTorch 2.11"
        )
    })?;
    Ok(tch::Cuda::device_count() as usize)
});

const NO_DRIVER: &str = "there is no NVIDIA driver";

/// Why `auto` is the CPU on a machine that has NVIDIA's driver.
pub(crate) fn why_no_gpu() -> Option<&'static str> {
    match &*GPUS {
        Ok(0) => Some("CUDA finds no GPU"),
        Err(cause) if cause != NO_DRIVER && cfg!(target_os = "linux") => Some(cause),
        _ => None,
    }
}

impl Device {
    /// What `Auto` stands for here; an error for a GPU that is not there.
    pub(crate) fn resolve(self) -> Result<Self> {
        match self {
            Self::Cpu => Ok(self),
            Self::Auto => Ok(if matches!(*GPUS, Ok(1..)) { Self::Cuda(0) } else { Self::Cpu }),
            Self::Cuda(index) => match &*GPUS {
                Ok(count) if index < *count => Ok(self),
                Ok(count) => Err(Error::Failed(format!("cannot use {self}: CUDA finds {count} GPUs"))),
                Err(cause) => Err(Error::Failed(format!("cannot use {self}: {cause}"))),
            },
        }
    }

    /// Readies libtorch for the calling thread.
    pub(super) fn open(self) -> Result<tch::Device> {
        let device = match self.resolve()? {
            Self::Cuda(index) => tch::Device::Cuda(index),
            _ => tch::Device::Cpu,
        };
        use_one_thread();
        Ok(device)
    }
}

/// Sets how many threads libtorch gives the calling thread's work.
pub(super) fn use_threads(count: usize) {
    // A thread's first use of libtorch takes over the count that any thread set last, so that has to come first.
    tch::get_num_threads();
    tch::set_num_threads(count as i32);
}

/// Workers are the only parallelism, so libtorch gets no threads of its own.
pub(super) fn use_one_thread() {
    thread_local! {
        static DONE: Cell<bool> = const { Cell::new(false) };
    }
    if !DONE.replace(true) {
        use_threads(1);
    }
}
