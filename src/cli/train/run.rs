//! `entiflow train`, in a build with libtorch.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::Train;
use crate::cli::progress::Progress;
use crate::cli::{cores, open_gold, say, warn, warn_of_unused_gpu};
use crate::engine::{Pipeline, PixelUse};
use crate::error::{Error, InFile, Result};
use crate::eval::GoldSet;
use crate::formats::factual::is_graph_file;
use crate::model::{Device, MAGIC, Model};
use crate::setup::{Pictures, Setup};
use crate::storage::{Location, STANDARD_STREAM};
use crate::text::{Convention, Lexicon, derive_labels};
use crate::torch::{self, Corpus, PictureSource, PixelExample, Start, Vision, pixel_examples, train, train_pixels};

impl Train {
    pub(in crate::cli) fn run(self) -> Result<()> {
        if self.output.as_os_str() == STANDARD_STREAM {
            return Err(Error::Usage("a model is written to a file, and - is standard output".into()));
        }
        let pipeline = self.engine.pipeline()?;
        let started = Instant::now();
        let folder = self.check_output()?;
        let start = match &self.words {
            Some(path) => Start::Words(Box::new(
                Lexicon::from_table(&std::fs::read_to_string(path).in_file(path.display())?).in_file(path.display())?,
            )),
            None if self.fine_tune => Start::FineTune(self.engine.model(&pipeline)?),
            None => Start::Model(self.engine.model(&pipeline)?),
        };
        let lessons = self.read_lessons(&pipeline)?;
        let progress = |network: &str, epoch, epochs, loss: f64| {
            say(&format!("{network} epoch {epoch}/{epochs}: loss {loss:.4} after {} s", started.elapsed().as_secs()));
        };
        let gold: Vec<String> = self.gold.iter().filter(|name| !is_graph_file(name)).cloned().collect();
        let mut model = match start.model() {
            _ if !gold.is_empty() => self.train_on_scenes(&gold, &start, &pipeline, &progress)?,
            Some(model) if self.calibrate.is_none() && self.engine.images.is_none() => model.clone(),
            _ => return Err(Error::Usage("--words, --calibrate and --images need labelled scenes to train on".into())),
        };
        self.teach(&mut model, &lessons, &pipeline, &progress)?;
        let bytes = model.to_bytes().in_file(self.output.display())?;
        let summary = format!("wrote {} ({:.1} MB)", self.output.display(), bytes.len() as f64 / 1e6);
        Location::Disk(self.output).replace(bytes, &Location::Disk(folder))?;
        say(&summary);
        Ok(())
    }

    /// The tagger, the scorers and the pixel heads.
    fn train_on_scenes(
        &self,
        gold: &[String],
        start: &Start,
        pipeline: &Arc<Pipeline>,
        progress: torch::Progress,
    ) -> Result<Model> {
        self.warn_of_unused_model(pipeline);
        let pictures = self.engine.pictures()?;
        if pictures.is_none() {
            warn_of_unused_gpu(self.engine.device);
        }
        let held_out = self
            .calibrate
            .as_ref()
            .map(|name| GoldSet::read(name, &open_gold(std::slice::from_ref(name), pipeline)?))
            .transpose()?;
        let mut corpus = Corpus::default();
        open_gold(gold, pipeline)?.for_each_gold(&pipeline.limits, |mut gold, from_flickr| {
            if from_flickr {
                derive_labels(&mut gold, start.lexicon());
            }
            corpus.add(gold, from_flickr);
            Ok(())
        })?;
        say(&format!("training on {} scenes, on {}", corpus.len(), self.engine.device.resolve()?));
        let mut model = train(&corpus, start, &pipeline.training, self.engine.device, progress)?;
        if let Some(Err(cause)) = held_out.map(|gold| gold.calibrate(&mut model, pipeline.clone())) {
            warn(&format!("the model is not calibrated: {cause}"));
        }
        let has_features =
            corpus.scenes.iter().flat_map(|(gold, _)| &gold.scene.regions).any(|region| region.features.is_some());
        if pipeline.training.pixel_epochs > 0 && (pictures.is_some() || has_features) {
            let start_vision = |Pictures { folder, cache }| {
                Vision::start(PictureSource { folder, cache, threads: cores() }, pipeline, &model, self.engine.device)
            };
            let vision = pictures.map(start_vision).transpose()?;
            let examples = look_at_corpus(&corpus, pipeline, &model, vision.as_ref())?;
            train_pixels(&mut model, examples, vision.map(|vision| vision.name), &pipeline.training, progress)?;
        }
        Ok(model)
    }

    fn warn_of_unused_model(&self, pipeline: &Pipeline) {
        let Some(named) = self.engine.model.as_ref().or(pipeline.model.as_ref()) else { return };
        if !self.fine_tune && pipeline.training.epochs > 0 && pipeline.training.tagger_epochs > 0 {
            let used = if self.words.is_some() { "nothing" } else { "only the word table" };
            warn(&format!(
                "{used} of {} is used, and the networks start from random weights; --fine-tune goes on from it",
                named.display()
            ));
        }
    }

    /// Finds out before the training, and not after, that its result could not be kept. Returns the folder.
    fn check_output(&self) -> Result<PathBuf> {
        let name = self.output.display();
        let folder = std::path::absolute(&self.output).in_file(self.output.display())?.with_file_name("");
        if self.output.exists() && !holds_a_model(&self.output) {
            return Err(Error::file(name, "it exists and is not an entiflow model, so it is left alone"));
        }
        std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder)).in_file(name)?;
        Ok(folder)
    }
}

/// Whether a file starts as a model does, or is empty.
fn holds_a_model(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && std::fs::File::open(path).and_then(|file| file.take(8).read_to_end(&mut start)).is_ok()
        && (start.is_empty() || start == MAGIC)
}

/// Looks at every scene, under the built-in pipeline of its convention.
fn look_at_corpus(
    corpus: &Corpus,
    pipeline: &Pipeline,
    model: &Model,
    vision: Option<&Vision>,
) -> Result<Vec<PixelExample>> {
    /// Enough to keep a GPU busy, and few enough that progress shows on a CPU.
    const PICTURES_AT_ONCE: usize = 16;
    let model = Arc::new(model.clone());
    let mut examples = Vec::new();
    let mut faults = Vec::new();
    let mut progress = Progress::default();
    for (convention, name) in [(Convention::Coco, "coco"), (Convention::Flickr30k, "flickr30k")] {
        let own_pipeline = Arc::new(Pipeline { limits: pipeline.limits, ..Pipeline::open(name)? });
        let engine = Setup::new(own_pipeline, model.clone(), Device::Cpu, None, 1)?.engine;
        let golds: Vec<_> = corpus.scenes.iter().filter(|(_, own)| *own == convention).map(|(gold, _)| gold).collect();
        for batch in golds.chunks(PICTURES_AT_ONCE) {
            for example in pixel_examples(&engine, vision, batch)? {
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
