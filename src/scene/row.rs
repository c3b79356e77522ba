use super::{Gold, Scene};

/// What a file's row says of its image.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum ParsedRow {
    /// Its labels, if it had any, were not asked for.
    Input(Scene),
    Labelled(Box<Gold>),
    /// Only in a file of changes: the image of this id is to go.
    Deletion(String),
    /// It cannot be used, but it says which image it is of.
    Faulty {
        image_id: String,
        reason: String,
    },
}

impl ParsedRow {
    pub fn faulty(image_id: Option<String>, reason: String) -> Result<Self, String> {
        match image_id {
            Some(image_id) => Ok(Self::Faulty { image_id, reason }),
            None => Err(reason),
        }
    }

    pub fn image_id(&self) -> &str {
        match self {
            Self::Input(scene) => &scene.image_id,
            Self::Labelled(gold) => &gold.scene.image_id,
            Self::Deletion(image_id) | Self::Faulty { image_id, .. } => image_id,
        }
    }

    pub fn scene(&self) -> Option<&Scene> {
        match self {
            Self::Input(scene) => Some(scene),
            Self::Labelled(gold) => Some(&gold.scene),
            Self::Deletion(_) | Self::Faulty { .. } => None,
        }
    }

    pub fn scene_mut(&mut self) -> Option<&mut Scene> {
        match self {
            Self::Input(scene) => Some(scene),
            Self::Labelled(gold) => Some(&mut gold.scene),
            Self::Deletion(_) | Self::Faulty { .. } => None,
        }
    }

    pub fn into_scene(self) -> Result<Scene, String> {
        match self {
            Self::Input(scene) => Ok(scene),
            Self::Labelled(gold) => Ok(gold.scene),
            Self::Deletion(_) => Err("it deletes an image, which only `update` can do".into()),
            Self::Faulty { reason, .. } => Err(reason),
        }
    }

    pub fn into_gold(self) -> Result<Gold, String> {
        match self {
            Self::Labelled(gold) => Ok(*gold),
            Self::Input(_) | Self::Deletion(_) => Err("it has no labels".into()),
            Self::Faulty { reason, .. } => Err(reason),
        }
    }
}
