//! A finished run's folder, opened again with the pipeline and model that made it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::folder::{Folder, SUCCESS};
use crate::engine::Pipeline;
use crate::error::{Error, Result};
use crate::formats::PictureFolder;
use crate::model::{Device, Model};
use crate::setup::{Pictures, Setup};
use crate::storage::Location;

/// Where things are now, if not where the run found them.
#[derive(Clone, Copy, Default)]
pub(crate) struct MovedPaths<'a> {
    pub model: Option<&'a Path>,
    pub images: Option<&'a str>,
    pub cache: Option<&'a Path>,
}

#[derive(Clone)]
pub(crate) struct Finished(Folder);

impl Finished {
    pub fn open(root: Location) -> Result<Self> {
        let folder = Folder::open(root)?;
        match folder.root.join(SUCCESS).file()? {
            Some(_) => Ok(Self(folder)),
            None => Err(Error::file(&folder.root, "its run is unfinished; run annotate again first")),
        }
    }

    /// The run's folder of pictures.
    pub fn images(&self) -> Option<&str> {
        self.0.manifest.images.as_deref()
    }

    pub fn setup(&self, now: MovedPaths, device: Device, threads: usize) -> Result<Setup> {
        let manifest = &self.0.manifest;
        let model = match now.model.or(manifest.model_file.as_deref()) {
            None => Model::formerly_built_in(&manifest.model).unwrap_or_else(Model::built_in)?,
            file => Model::open(file)?,
        };
        if model.hash != manifest.model {
            let advice = format!("give that one with --model, or annotate {}/scenes into a new folder", self.0.root);
            return Err(Error::file(
                &model.name,
                format!("it is not the model that made the table ({:.12}); {advice}", manifest.model),
            ));
        }
        let folder = self.images().map(|then| PictureFolder::open(now.images.unwrap_or(then))).transpose()?;
        let pipeline = Pipeline { name: manifest.pipeline_name.clone(), ..manifest.pipeline.clone() };
        let pictures = folder.map(|folder| Pictures { folder, cache: now.cache.map(Into::into) });
        let setup = Setup::new(Arc::new(pipeline), model, device, pictures, threads)?;
        Ok(Setup { engine: manifest.fit(&setup.engine), ..setup })
    }

    /// Changes when the folder is overwritten by another run.
    pub fn run_id(&self) -> &str {
        &self.0.manifest.run_id
    }

    pub fn is_being_updated(&self) -> bool {
        super::locks::hold(&self.0, Duration::ZERO).is_err()
    }

    pub fn folder(&self) -> Folder {
        self.0.clone()
    }
}
