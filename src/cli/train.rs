use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use clap::Args;

use super::{EngineOptions, cores, open_input, say, warn};
use crate::engine::{Pipeline, PixelUse, Setup, Stages};
use crate::error::{Error, InFile, Result};
use crate::eval::GoldSet;
use crate::model::{Corpus, Model, PixelExample, Start, train, train_pixels};
use crate::storage::Location;
use crate::text::{Convention, Lexicon, derive_labels};

const EXAMPLES: &str = "\
Examples:
  entiflow train flickr30k/train.txt my-gold.jsonl -o my.model
  entiflow train flickr30k/train.txt -o logistic.model --pipeline logistic
  entiflow train my-gold.jsonl --images pictures --cache seen -o my.model --pipeline pixel-heads";

/// Train a model on labelled scenes
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Train {
    /// Labelled scene tables, Flickr30k Entities folders, or lists of ids inside such a folder
    #[arg(required = true)]
    gold: Vec<String>,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// A word table, in place of the words of --model or of the built-in model
    #[arg(long, value_name = "FILE")]
    words: Option<PathBuf>,
    /// Labelled scenes outside the training data, on which to calibrate link confidences
    #[arg(long, value_name = "GOLD")]
    calibrate: Option<String>,
    #[command(flatten)]
    engine: EngineOptions,
}

impl Train {
    pub fn run(self) -> Result<()> {
        let pipeline = self.engine.pipeline()?;
        let started = Instant::now();
        let folder = self.check_output()?;
        let start = match &self.words {
            Some(path) => Start::Words(
                Lexicon::from_table(&std::fs::read_to_string(path).in_file(path.display())?).in_file(path.display())?,
            ),
            None => Start::Model(self.engine.model(&pipeline)?),
        };
        let pictures = self.engine.pictures()?;
        let held_out = self
            .calibrate
            .as_ref()
            .map(|name| GoldSet::read(name, &open_input(std::slice::from_ref(name), &pipeline.columns, true)?))
            .transpose()?;
        let mut corpus = Corpus::default();
        open_input(&self.gold, &pipeline.columns, true)?.for_each_gold(&pipeline.limits, |mut gold, from_flickr| {
            if from_flickr {
                derive_labels(&mut gold, start.lexicon());
            }
            corpus.add(gold, from_flickr);
            Ok(())
        })?;
        say(&format!("training on {} scenes, on {}", corpus.len(), self.engine.device.resolve()?));
        let progress = |network: &str, epoch, epochs, loss: f64| {
            say(&format!("{network} epoch {epoch}/{epochs}: loss {loss:.4} after {} s", started.elapsed().as_secs()));
        };
        let mut model = train(&corpus, &start, &pipeline.training, self.engine.device, &progress)?;
        if let Some(Err(cause)) = held_out.map(|gold| gold.calibrate(&mut model, pipeline.clone())) {
            warn(&format!("the model is not calibrated: {cause}"));
        }
        let has_features =
            corpus.scenes.iter().flat_map(|(gold, _)| &gold.scene.regions).any(|region| region.features.is_some());
        if pipeline.training.pixel_epochs > 0 && (pictures.is_some() || has_features) {
            let setup =
                Setup::for_training(pipeline.clone(), Arc::new(model.clone()), self.engine.device, pictures, cores())?;
            let examples = pixel_examples(&corpus, &setup)?;
            train_pixels(&mut model, examples, setup.vision.map(|vision| vision.name), &pipeline.training, &progress)?;
        }
        let bytes = model.to_bytes().in_file(self.output.display())?;
        let summary = format!("wrote {} ({:.1} MB)", self.output.display(), bytes.len() as f64 / 1e6);
        Location::Disk(self.output).replace(bytes, &Location::Disk(folder))?;
        say(&summary);
        Ok(())
    }

    /// Finds out before the training, and not after, that its result could not be kept. Returns the folder.
    fn check_output(&self) -> Result<PathBuf> {
        let name = self.output.display();
        let folder = std::path::absolute(&self.output).in_file(self.output.display())?.with_file_name("");
        if self.output.exists() && !Model::is_at(&self.output) {
            return Err(Error::file(name, "it exists and is not an entiflow model, so it is left alone"));
        }
        std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder)).in_file(name)?;
        Ok(folder)
    }
}

/// Looks at every scene, under the built-in pipeline of its convention.
fn pixel_examples(corpus: &Corpus, setup: &Setup) -> Result<Vec<PixelExample>> {
    let mut examples = Vec::new();
    let mut faults = Vec::new();
    let mut progress = super::progress::Progress::default();
    for (convention, name) in [(Convention::Coco, "coco"), (Convention::Flickr30k, "flickr30k")] {
        let mut setup = setup.clone();
        setup.pipeline = Arc::new(Pipeline { limits: setup.pipeline.limits, ..Pipeline::open(name)? });
        let golds: Vec<_> = corpus.scenes.iter().filter(|(_, own)| *own == convention).map(|(gold, _)| gold).collect();
        let stages = Stages::new(setup)?;
        for batch in golds.chunks(stages.setup.batch_size()) {
            for example in stages.pixel_examples(batch)? {
                match example {
                    Ok(example) => examples.push(example),
                    Err(PixelUse::Failed(fault)) => faults.push(fault),
                    Err(_) => {}
                }
            }
            progress.show((examples.len() + faults.len()) as u64, corpus.len() as u64)?;
        }
    }
    if let Some(first) = faults.first() {
        warn(&format!("{} scenes teach nothing about pixels. The first: {first}", faults.len()));
    }
    Ok(examples)
}
