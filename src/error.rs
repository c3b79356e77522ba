use std::fmt::Display;

/// What went wrong, worded for the user.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file that is missing, unreadable, truncated or of the wrong kind.
    #[error("{path}: {cause}")]
    File {
        /// The file as the user named it.
        path: String,
        /// Why it cannot be used.
        cause: String,
    },
    /// A scene that is malformed or past a limit.
    #[error("{0}")]
    Scene(String),
    /// Options that make no sense together.
    #[error("{0}")]
    Usage(String),
    /// More rows were rejected than the run allows.
    #[error("{0}")]
    TooManyRejects(String),
    /// Anything else that stops the work, such as a missing device or a lost peer.
    #[error("{0}")]
    Failed(String),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn file(path: impl Display, cause: impl Display) -> Self {
        Self::File { path: path.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn bug(panic: &(dyn std::any::Any + Send)) -> Self {
        Self::Failed(format!("a bug in entiflow stopped it: {} (RUST_BACKTRACE=1 shows where)", panic_message(panic)))
    }
}

/// Names the file that a failure is about.
pub(crate) trait InFile<T> {
    fn in_file(self, path: impl Display) -> Result<T>;
}

impl<T, E: Display> InFile<T> for Result<T, E> {
    fn in_file(self, path: impl Display) -> Result<T> {
        self.map_err(|cause| Error::file(path, cause))
    }
}

/// The words of a caught panic.
pub(crate) fn panic_message(panic: &(dyn std::any::Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    text.unwrap_or("a panic").to_owned()
}
