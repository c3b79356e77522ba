//! The labels that Flickr30k Entities lacks and thesis section 3.2.5 derives from syntax.
//!
//! Its box rule is part of reading the corpus, since scoring needs it too.

use super::{Chunk, Document, Lexicon, antecedent};
use crate::scene::Gold;

/// Gives pronouns their antecedents' entities, and makes "a man" in "Two people, a man and a woman,"
/// and "one" in "Two dogs, one of which" subsets of the caption's first mention.
pub(crate) fn derive_labels(gold: &mut Gold, lexicon: &Lexicon) {
    let document = Document::with_given_mentions(&gold.scene, lexicon);
    let mut listed_at = vec![0; document.mentions.len()];
    for (index, &span) in gold.spans().iter().enumerate() {
        listed_at[document.position(span)] = index;
    }
    for (position, &index) in listed_at.iter().enumerate() {
        if gold.unlabelled[index]
            && let Some(entity) = antecedent(&document, position, lexicon).and_then(|a| gold.entity_of[listed_at[a]])
        {
            gold.entity_of[index] = Some(entity);
            gold.unlabelled[index] = false;
        }
    }
    for (position, mention) in document.mentions.iter().enumerate() {
        let first = document.neighbours(position).start;
        let entity = |position: usize| gold.entity_of[listed_at[position]];
        let (Some(member), Some(set)) = (entity(position), entity(first)) else { continue };
        let opens_item = matches!(mention.setting.left_chunk, Chunk::Punctuation | Chunk::Conjunction);
        let apposed = mention.setting.appositive && opens_item && !mention.plural;
        let partitive = mention.setting.before_of && entity(position + 1) == Some(set);
        let same_type = gold.entities[member].lexical_type == gold.entities[set].lexical_type;
        if (apposed || partitive)
            && document.mentions[first].plural
            && (same_type || mention.is_anaphor())
            && !gold.is_within(listed_at[first], listed_at[position])
        {
            gold.subsets.insert((member, set));
            gold.close_subsets();
        }
    }
}
