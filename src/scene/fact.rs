use serde::{Deserialize, Serialize};

/// Something that the captions say: (`man`, `ride`, `horse`), (`bus`, `is`, `red`) or (`dog`, `run`, none).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fact {
    /// A noun's dictionary form.
    pub subject: String,
    /// A verb's dictionary form, a preposition or both. An attribute's is `is`.
    pub predicate: String,
    /// Another noun, or the attribute.
    pub object: Option<String>,
    /// The subject's entity. `None` if the word is no entity's own, as "man" in "the man's hand".
    pub subject_index: Option<usize>,
    /// The object's entity, likewise.
    pub object_index: Option<usize>,
    /// What sort of thing is said.
    pub kind: FactKind,
    /// The captions that say it, in order.
    pub caption_indices: Vec<usize>,
    /// How sure the parser is that the surest of them does.
    pub confidence: f32,
}

/// What a [`Fact`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FactKind {
    /// Any verb but `have`.
    Action,
    /// A preposition alone.
    Position,
    /// `have`, and `with`.
    Possession,
    /// A colour.
    Color,
    /// A stated number, in digits.
    Count,
    /// Any other attribute.
    Quality,
}

impl FactKind {
    pub(crate) const ALL: [Self; 6] =
        [Self::Action, Self::Position, Self::Possession, Self::Color, Self::Count, Self::Quality];

    /// The name in the scene table.
    pub fn name(self) -> &'static str {
        ["action", "position", "possession", "color", "count", "quality"][self as usize]
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}

impl Fact {
    /// The predicate of every attribute.
    pub(crate) const IS: &str = "is";
}
