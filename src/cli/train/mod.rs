#[cfg(feature = "torch")]
mod describing;
#[cfg(feature = "torch")]
mod run;

use std::path::PathBuf;

use clap::Args;

use super::EngineOptions;

const EXAMPLES: &str = "\
Examples:
  entiflow train my-gold.jsonl --fine-tune -o my.model
  entiflow train flickr30k/train.txt my-gold.jsonl -o my.model
  entiflow train factual/train.csv --support scenes.jsonl -o my.model
  entiflow train flickr30k/train.txt -o logistic.model --pipeline logistic
  entiflow train my-gold.jsonl --images pictures --cache seen -o my.model --pipeline pixel-heads";

/// Train a model on labelled scenes
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Train {
    /// Labelled scene tables, Flickr30k Entities folders, or lists of ids inside such a folder. A CSV file of captions
    /// and scene graphs trains the parser
    #[arg(required_unless_present = "support")]
    gold: Vec<String>,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Go on from --model or the built-in model, and not from random weights
    #[arg(long, conflicts_with = "words")]
    fine_tune: bool,
    /// A word table, in place of the words of --model or of the built-in model
    #[arg(long, value_name = "FILE")]
    words: Option<PathBuf>,
    /// Labelled scenes outside the training data, on which to calibrate link confidences
    #[arg(long, value_name = "GOLD")]
    calibrate: Option<String>,
    /// Scenes with true captions and no labels, on which to train `support`
    #[arg(long, value_name = "SCENES")]
    support: Vec<String>,
    #[command(flatten)]
    engine: EngineOptions,
}

#[cfg(not(feature = "torch"))]
impl Train {
    pub fn run(self) -> crate::error::Result<()> {
        Err(crate::setup::needs_torch("training"))
    }
}
