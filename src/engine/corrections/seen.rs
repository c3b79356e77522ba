//! A person points at one mention, and means the entity that the page shows for it.

use super::{Edit, MentionKey};
use crate::scene::{Annotation, Scene, Span};

impl Edit {
    /// With the whole entities that its mentions have in this annotation.
    pub fn with_whole_entities(self, scene: &Scene, annotation: &Annotation) -> Self {
        let captions: Vec<String> = scene.captions.iter().map(|caption| caption.text.clone()).collect();
        let chain = |key: &MentionKey| -> Vec<MentionKey> {
            let own = annotation.mentions.iter().find(|mention| Some(mention.span()) == key.find(scene));
            let Some(entity) = own.and_then(|mention| mention.entity_index) else { return vec![key.clone()] };
            let members = annotation.mentions.iter().filter(|mention| mention.entity_index == Some(entity));
            members.filter_map(|mention| MentionKey::new(&captions, mention.span())).collect()
        };
        let others = |key: &MentionKey| chain(key).into_iter().filter(|other| other != key).collect();
        match self {
            Self::Merge { mentions, .. } => {
                let mut all = Vec::new();
                for key in &mentions {
                    if !all.contains(key) {
                        all.extend(chain(key));
                    }
                }
                Self::Merge { mentions, entity: all }
            }
            Self::Split { mention, .. } => Self::Split { from: others(&mention), mention },
            // Within one entity, it can only mean that this mention is a subset of the rest.
            Self::Subset { part, whole, holds, .. } if chain(&part).contains(&whole) => {
                Self::Subset { part_entity: vec![part.clone()], whole_entity: others(&part), part, whole, holds }
            }
            Self::Subset { part, whole, holds, .. } => {
                Self::Subset { part_entity: chain(&part), whole_entity: chain(&whole), part, whole, holds }
            }
            Self::Link { mention, region, linked, .. } => {
                Self::Link { entity: chain(&mention), mention, region, linked }
            }
            other => other,
        }
    }

    /// The reverse: about whatever entities its mentions have when its turn comes.
    pub fn without_entities(mut self) -> Self {
        match &mut self {
            Self::Merge { entity, .. } | Self::Link { entity, .. } | Self::Split { from: entity, .. } => entity.clear(),
            Self::Subset { part_entity, whole_entity, .. } => {
                part_entity.clear();
                whole_entity.clear();
            }
            Self::Span { .. } | Self::Visual { .. } | Self::Accept(_) | Self::Undo { .. } | Self::Redo { .. } => {}
        }
        self
    }

    /// The mentions that it is about, of those that the scene has captions for.
    pub fn subjects(&self, scene: &Scene) -> Vec<Span> {
        let keys: Vec<&MentionKey> = match self {
            Self::Span { from, to } => from.iter().chain(to).collect(),
            Self::Visual { mention, .. } => vec![mention],
            Self::Split { mention, from } => from.iter().chain([mention]).collect(),
            Self::Subset { part_entity, whole_entity, .. } => part_entity.iter().chain(whole_entity).collect(),
            Self::Merge { entity, .. } | Self::Link { entity, .. } => entity.iter().collect(),
            Self::Accept(_) | Self::Undo { .. } | Self::Redo { .. } => Vec::new(),
        };
        keys.into_iter().filter_map(|key| key.find(scene)).collect()
    }
}
