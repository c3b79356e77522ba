//! The model file: `ENTIFLOW`, a format version, and a zstd frame that holds one safetensors archive.
//!
//! docs/training.md lists what is in the archive.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use half::f16;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::parser::{MOST_PREPOSITIONS, ParserHeader};
use super::{Architecture, Calibration, Calibrations};
use crate::error::{Error, InFile, Result};
use crate::features::{Counts, Knowledge, feature_names};
use crate::grid::Grid;
use crate::scene::LexicalType;
use crate::text::{Lexicon, LexiconSources, ListFiles};

pub(crate) const MAGIC: &[u8; 8] = b"ENTIFLOW";
const FORMAT_VERSION: u32 = 2;
const LARGEST_ARCHIVE: u64 = 1 << 30;
const WEIGHT_PREFIX: &str = "weights.";
const BEFORE_THE_PARSER: &str = "565f2068cb56e372f371f681060c6010f34c1c116242acd393a4d13a99b817f3";

type Cause = Box<dyn std::error::Error>;

#[derive(Debug, Clone)]
pub(crate) struct Model {
    /// For messages.
    pub name: String,
    /// Of the file, in hexadecimal.
    pub hash: String,
    /// `None` for the built-in one.
    pub file: Option<PathBuf>,
    pub architecture: Architecture,
    pub lexicon: Lexicon,
    pub counts: Counts,
    /// Of link confidences.
    pub calibration: Calibrations,
    /// If it has pixel heads.
    pub pixels: Option<PixelFacts>,
    /// If it has a parser.
    pub parser: Option<ParserHeader>,
    pub weights: Weights,
}

/// Each variable's shape and values, at the precision of the file.
#[derive(Debug, Clone, Default)]
pub(crate) struct Weights(BTreeMap<String, (Vec<usize>, Vec<f16>)>);

impl Weights {
    pub fn insert(&mut self, name: String, shape: Vec<usize>, values: &[f32]) -> Result<()> {
        let values: Vec<f16> = values.iter().copied().map(f16::from_f32).collect();
        if !values.iter().all(|value| value.is_finite()) {
            return Err(Error::Failed(format!("training diverged: {name} is not finite")));
        }
        self.0.insert(name, (shape, values));
        Ok(())
    }

    fn of_network(&self, network: &str) -> impl Iterator<Item = (&String, &(Vec<usize>, Vec<f16>))> {
        self.0.iter().filter(move |(name, _)| name.split('.').next() == Some(network))
    }

    pub fn has_network(&self, network: &str) -> bool {
        self.of_network(network).next().is_some()
    }

    /// Puts another model's variables of a network in place of these.
    pub fn take_network(&mut self, network: &str, from: &Self) {
        self.0.retain(|name, _| name.split('.').next() != Some(network));
        self.0.extend(from.of_network(network).map(|(name, variable)| (name.clone(), variable.clone())));
    }

    /// A matrix has a row for each input. Inputs that are newer than the model get rows of zeros.
    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Cow<'_, [f16]>, String> {
        match self.0.get(name).map(|(own, values)| (&own[..], values)) {
            Some((own, values)) if own == shape => Ok(values.into()),
            Some((&[rows, columns], values)) if matches!(*shape, [more, same] if more > rows && same == columns) => {
                let padded = values.iter().copied().chain(std::iter::repeat(f16::ZERO));
                Ok(padded.take(shape[0] * columns).collect())
            }
            _ => Err(format!("the model lacks {name} of shape {shape:?}")),
        }
    }
}

/// What a model file says of its pixel heads.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PixelFacts {
    /// The vision model that they were trained on; `None` for the input's own `features`.
    pub vision: Option<String>,
    /// Of a region's features.
    pub width: usize,
    pub cca_calibration: [Calibration; LexicalType::COUNT],
}

impl PixelFacts {
    pub const WIDEST: usize = 8192;
}

impl Model {
    pub fn new(architecture: Architecture, lexicon: Lexicon, counts: Counts, weights: Weights) -> Self {
        Self {
            name: "the new model".into(),
            hash: String::new(),
            file: None,
            architecture,
            lexicon,
            counts,
            calibration: Default::default(),
            pixels: None,
            parser: None,
            weights,
        }
    }

    /// The one in the binary, which is unpacked once.
    pub fn built_in() -> Result<Arc<Self>> {
        static SHIPPED: LazyLock<Result<Arc<Model>>> = LazyLock::new(|| {
            Model::from_bytes("the built-in model", include_bytes!("../../models/entiflow.model")).map(Arc::new)
        });
        SHIPPED.clone()
    }

    /// The built-in model of an earlier release that has this hash. Its runs go on with it.
    pub fn formerly_built_in(hash: &str) -> Option<Result<Arc<Self>>> {
        // Its tagger and scorers are today's. It had no parser or support, and its tables have no columns for those.
        if hash == BEFORE_THE_PARSER {
            return Some(Self::built_in().map(|model| Arc::new(Self { hash: hash.into(), ..Self::clone(&model) })));
        }
        let bytes = include_bytes!("../../models/v1/entiflow.model");
        (crate::digest(bytes) == hash).then(|| Self::from_bytes("the built-in model of version 1", bytes).map(Arc::new))
    }

    pub fn knowledge(&self) -> Knowledge<'_> {
        Knowledge { lexicon: &self.lexicon, counts: &self.counts, coverage: self.architecture.coverage() }
    }

    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self> {
        Ok(Self { name: name.into(), hash: crate::digest(bytes), ..Self::decode(bytes).in_file(name)? })
    }

    fn decode(bytes: &[u8]) -> Result<Self, Cause> {
        let (version, frame) =
            bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or("not an entiflow model")?;
        let version = u32::from_le_bytes(*version);
        if !(1..=FORMAT_VERSION).contains(&version) {
            return Err(format!(
                "model format {version} needs a newer entiflow; this one reads up to format {FORMAT_VERSION}"
            )
            .into());
        }
        // Room that stays unused is never touched, and growing would copy it all.
        let mut archive = Vec::with_capacity(2 * frame.len());
        let unpacked = zstd::Decoder::new(frame)?.take(LARGEST_ARCHIVE).read_to_end(&mut archive);
        unpacked.map_err(|cause| format!("the model is truncated or damaged: {cause}"))?;
        let archive = SafeTensors::deserialize(&archive)?;

        let text = |name: &str| -> Result<&str, Cause> { Ok(std::str::from_utf8(archive.tensor(name)?.data())?) };
        let mut architecture: Architecture = serde_json::from_str(text("architecture")?)?;
        architecture.check()?;
        let several_captions = serde_json::from_str(text("calibration")?)?;
        let mut calibration = Calibrations { several_captions, one_caption: several_captions };
        let mut sources =
            LexiconSources { facts: text("words")?.into(), real_words: String::new(), lists: version_1_lists() };
        if version == 1 {
            architecture.prune = false;
        } else {
            check_features(serde_json::from_str(text("features")?)?)?;
            calibration.one_caption = serde_json::from_str(text("one_caption_calibration")?)?;
            sources.real_words = text("real_words")?.into();
            sources.lists = serde_json::from_str(text("lists")?)?;
        }
        let vectors = archive.tensor("vectors")?;
        let (&[words, width @ (1..)], Dtype::I8) = (vectors.shape(), vectors.dtype()) else {
            return Err("the word vectors are malformed".into());
        };
        let vectors = Grid::from_cells(words, width, vectors.data().iter().map(|&byte| byte as i8).collect());
        let lexicon = Lexicon::new(sources, vectors.into())?;

        let steps = archive.tensor("count_keys")?;
        let tallies = archive.tensor("counts")?;
        let mut key = 0u64;
        let keys = steps.data().as_chunks().0.iter().map(|&step| {
            key = key.wrapping_add(u64::from_le_bytes(step));
            key
        });
        let tally = |bytes: &[u8; 16]| {
            std::array::from_fn(|c| std::array::from_fn(|l| u16::from_le_bytes(bytes.as_chunks().0[4 * c + l])))
        };
        let counts = Counts::new(keys.zip(tallies.data().as_chunks().0.iter().map(tally)));

        let weights = archive.iter().filter(|(_, view)| view.dtype() == Dtype::F16).filter_map(|(name, view)| {
            let values = view.data().as_chunks().0.iter().map(|&bytes| f16::from_le_bytes(bytes)).collect();
            Some((name.strip_prefix(WEIGHT_PREFIX)?.to_owned(), (view.shape().to_vec(), values)))
        });
        let pixels = archive
            .tensor("pixels")
            .ok()
            .map(|facts| serde_json::from_slice::<PixelFacts>(facts.data()))
            .transpose()?;
        if pixels.as_ref().is_some_and(|facts| !(1..=PixelFacts::WIDEST).contains(&facts.width)) {
            return Err("the pixel heads are malformed".into());
        }
        let parser = archive.tensor("parser").ok().map(|header| serde_json::from_slice::<ParserHeader>(header.data()));
        let parser = parser.transpose()?;
        if let Some(header) = &parser {
            header.shape.check()?;
            if !(1..=MOST_PREPOSITIONS).contains(&header.prepositions.len()) {
                return Err("the parser is malformed".into());
            }
        }
        Ok(Self { calibration, pixels, parser, ..Self::new(architecture, lexicon, counts, Weights(weights.collect())) })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>, Cause> {
        let mut counts: Vec<_> = self.counts.entries().collect();
        counts.sort_unstable();
        // Differences between sorted keys compress far better than the keys.
        let steps = counts.iter().scan(0, |last, &(key, _)| Some(key - std::mem::replace(last, key)));
        let tallies = counts.iter().flat_map(|(_, tally)| tally.as_flattened()).flat_map(|count| count.to_le_bytes());
        let vectors = &self.lexicon.vectors;
        let sources = &self.lexicon.sources;
        let text = |name: &str, text: String| (name.to_owned(), Dtype::U8, vec![text.len()], text.into_bytes());
        let rounded = vectors.cells().iter().map(|&steps| steps as u8);
        let mut parts: Vec<(String, Dtype, Vec<usize>, Vec<u8>)> = vec![
            text("architecture", serde_json::to_string(&self.architecture)?),
            text("features", serde_json::to_string(&feature_names())?),
            text("calibration", serde_json::to_string(&self.calibration.several_captions)?),
            text("one_caption_calibration", serde_json::to_string(&self.calibration.one_caption)?),
            text("lists", serde_json::to_string(&sources.lists)?),
            text("words", sources.facts.clone()),
            text("real_words", sources.real_words.clone()),
            ("vectors".into(), Dtype::I8, vec![vectors.rows(), vectors.columns()], rounded.collect()),
            ("count_keys".into(), Dtype::U64, vec![counts.len()], steps.flat_map(u64::to_le_bytes).collect()),
            ("counts".into(), Dtype::U16, vec![counts.len(), 2, 4], tallies.collect()),
        ];
        if let Some(facts) = self.pixels.as_ref().map(serde_json::to_string).transpose()? {
            parts.push(text("pixels", facts));
        }
        if let Some(header) = self.parser.as_ref().map(serde_json::to_string).transpose()? {
            parts.push(text("parser", header));
        }
        for (name, (shape, values)) in &self.weights.0 {
            parts.push((
                format!("{WEIGHT_PREFIX}{name}"),
                Dtype::F16,
                shape.clone(),
                values.iter().flat_map(|v| v.to_le_bytes()).collect(),
            ));
        }
        let views =
            parts.iter().map(|(name, dtype, shape, data)| Ok((name, TensorView::new(*dtype, shape.clone(), data)?)));
        let archive = safetensors::serialize(views.collect::<Result<Vec<_>, Cause>>()?, None)?;

        let mut encoder = zstd::Encoder::new([&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat(), 15)?;
        encoder.include_checksum(true)?;
        encoder.write_all(&archive)?;
        Ok(encoder.finish()?)
    }
}

/// Every model of format 1 was trained with these, and does not hold them.
fn version_1_lists() -> ListFiles {
    ListFiles {
        words: include_str!("../../models/v1/words.txt").into(),
        categories: include_str!("../../models/v1/categories.txt").into(),
    }
}

/// Each group of a model's features has to be the start of ours.
fn check_features(trained_with: BTreeMap<&str, Vec<&str>>) -> Result<(), String> {
    let known = feature_names();
    for (group, names) in trained_with {
        let ours = known.get(group).map_or(&[][..], Vec::as_slice);
        if let Some((_, name)) = names.iter().enumerate().find(|&(at, name)| ours.get(at) != Some(name)) {
            return Err(format!("it needs a newer entiflow, which has the {group} feature {name}"));
        }
    }
    Ok(())
}

#[test]
fn a_model_may_lack_the_newest_features_but_not_have_unknown_ones() {
    let with_links = |names: &[&'static str]| check_features(BTreeMap::from([("link", names.to_vec())]));
    assert_eq!(with_links(&["head_names", "head_covers"]), Ok(()));
    assert!(with_links(&["head_names", "smell"]).is_err_and(|fault| fault.ends_with("link feature smell")));
    assert!(with_links(&["head_covers", "head_names"]).is_err());
    assert_eq!(check_features(feature_names()), Ok(()));
}
