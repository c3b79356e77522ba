//! How a run shows that it is alive, and hears that it should stop.

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressState, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::say;
use crate::error::{Error, Result};
use crate::wording::grouped;

const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// A bar on a terminal, and elsewhere a line now and then.
#[derive(Default)]
pub(super) struct Progress {
    /// From the first report on. Before it there is nothing to lose, and a signal simply ends the process.
    bar: Option<(ProgressBar, Instant)>,
    interrupted: Arc<AtomicBool>,
    is_resumable: bool,
}

impl Progress {
    /// Of work that keeps what it has done.
    pub fn resumable() -> Self {
        Self { bar: None, interrupted: Arc::default(), is_resumable: true }
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    /// From here on it only listens for signals.
    pub fn hide(&self) {
        if let Some((bar, _)) = &self.bar {
            bar.finish_and_clear();
            bar.set_draw_target(indicatif::ProgressDrawTarget::hidden());
        }
    }

    pub fn show(&mut self, done: u64, expected: u64) -> Result<()> {
        if self.bar.is_none() {
            listen_for_signals(&self.interrupted)?;
        }
        let (bar, logged) = self.bar.get_or_insert_with(|| (new_bar(), Instant::now()));
        bar.set_length(expected);
        bar.set_position(done);
        if expected > 0 && !std::io::stderr().is_terminal() && logged.elapsed() > LOG_INTERVAL {
            *logged = Instant::now();
            let [done, expected, rate] = [done, expected, bar.per_sec() as u64].map(grouped);
            say(&format!("{done} of about {expected} images, {rate} a second, {} left", HumanDuration(bar.eta())));
        }
        if self.is_interrupted() {
            let outcome = if self.is_resumable { "the same command resumes the run" } else { "nothing was written" };
            return Err(Error::Failed(format!("interrupted; {outcome}")));
        }
        Ok(())
    }
}

/// The first sets the flag, and a second ends the process at once.
pub(super) fn listen_for_signals(interrupted: &Arc<AtomicBool>) -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, interrupted.clone())
            .and_then(|_| signal_hook::flag::register(signal, interrupted.clone()))
            .map_err(|cause| Error::Failed(format!("cannot listen for signals: {cause}")))?;
    }
    Ok(())
}

fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template(
        "{wide_bar:.cyan/blue} {human_pos}/{human_len} images, {rate} a second, {eta} left",
    );
    let rate =
        |state: &ProgressState, out: &mut dyn std::fmt::Write| _ = out.write_str(&grouped(state.per_sec() as u64));
    ProgressBar::new(0).with_style(style.expect("the template is sound").with_key("rate", rate))
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.hide();
    }
}
