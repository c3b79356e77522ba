use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use crate::error::{Error, Result};

/// Where the networks run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The first GPU for pictures and training if there is one, and otherwise the CPU.
    #[default]
    Auto,
    /// The CPU, on one libtorch thread a worker.
    Cpu,
    /// An NVIDIA GPU, by its index.
    Cuda(usize),
}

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
    load("libcuda.so.1").map_err(|_| "there is no NVIDIA driver")?;
    load("libtorch_cuda.so").map_err(|cause| {
        format!(
            "libtorch's CUDA libraries did not load ({cause}); set LD_LIBRARY_PATH to torch/lib of a full PyTorch 2.11"
        )
    })?;
    Ok(tch::Cuda::device_count() as usize)
});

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
        use_threads(1);
        Ok(device)
    }
}

/// Sets how many threads libtorch gives the calling thread's work.
pub(super) fn use_threads(count: usize) {
    // A thread's first use of libtorch takes over the count that any thread set last, so that has to come first.
    tch::get_num_threads();
    tch::set_num_threads(count as i32);
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            _ => (text.strip_prefix("cuda:").and_then(|index| index.parse().ok()).map(Self::Cuda))
                .ok_or_else(|| Error::Usage("a device is auto, cpu or cuda:N".into())),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => write!(out, "auto"),
            Self::Cpu => write!(out, "cpu"),
            Self::Cuda(index) => write!(out, "cuda:{index}"),
        }
    }
}
