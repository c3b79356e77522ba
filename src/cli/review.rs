use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use clap::Args;

use super::progress::listen_for_signals;
use super::{cores, print, say, warn};
use crate::error::Result;
use crate::review::{ReviewSite, Server, Settings};

const EXAMPLES: &str = "\
Examples:
  entiflow review out --images val2017
  entiflow review out --gold gold.jsonl --port 8080";

const USUAL_PORT: u16 = 7878;

/// Look at a table's scenes in a browser, and correct them
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Review {
    /// An output folder, or a labelled scene table, which can only be looked at
    table: String,
    /// The folder of the pictures that rows name by file_name [default: the run's]
    #[arg(long, value_name = "DIR")]
    images: Option<String>,
    /// Labelled scenes, to show what differs from them
    #[arg(long, value_name = "GOLD")]
    gold: Option<String>,
    /// The port on 127.0.0.1; 0 takes any free one [default: 7878 if it is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The table's model file, if it has moved
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
}

impl Review {
    pub fn run(self) -> Result<()> {
        let Self { table, gold, images, model, port } = self;
        let review = ReviewSite::open(Settings { table, gold, images, model, threads: cores(), warn })?;
        let server = port.map_or_else(|| Server::bind(USUAL_PORT).or_else(|_| Server::bind(0)), Server::bind)?;
        if let Some(reason) = review.read_only() {
            say(&format!("the page is read-only: {reason}"));
        }
        let interrupted = Arc::default();
        listen_for_signals(&interrupted)?;
        say("open this in a browser; Ctrl-C stops the server");
        print(&server.url)?;
        server.serve(review, || interrupted.load(Ordering::Relaxed))
    }
}
