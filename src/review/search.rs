//! The list of scenes: those that match a search, in some order, a page at a time.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::catalog::{Catalog, Index};
use super::summary::{Summary, searchable};
use crate::formats::picture_key;
use crate::scene::Reviewed;

const PAGE: usize = 100;
const LARGEST_PAGE: usize = 5000;

/// The parameters of `/api/scenes`. Each may be empty.
pub(super) struct Query {
    /// An id, a picture's name, or the starts of words that the captions must all have.
    words: String,
    lexical_type: String,
    category: String,
    order: Order,
    gold: GoldFilter,
    offset: usize,
    limit: usize,
    /// The scene whose page and neighbours are wanted, in place of those at `offset`.
    around: String,
}

enum Order {
    Table,
    MostRisk,
    LeastSupport,
}

enum GoldFilter {
    Any,
    InGold,
    Differing,
}

impl Query {
    pub fn new(mut parameters: HashMap<String, String>) -> Self {
        let mut take = |name: &str| parameters.remove(name).unwrap_or_default();
        Self {
            words: take("words").trim().into(),
            lexical_type: take("type"),
            category: take("category"),
            order: match &*take("order") {
                "queue" => Order::MostRisk,
                "support" => Order::LeastSupport,
                _ => Order::Table,
            },
            gold: match &*take("gold") {
                "true" => GoldFilter::InGold,
                "differs" => GoldFilter::Differing,
                _ => GoldFilter::Any,
            },
            offset: take("offset").parse().unwrap_or(0),
            limit: take("limit").parse().unwrap_or(PAGE).clamp(1, LARGEST_PAGE),
            around: take("around"),
        }
    }

    pub fn answer(&self, table: &Catalog, gold: Option<&Index>) -> Value {
        // Before the summaries are gone through, which go on arriving.
        let is_whole = table.is_summarised();
        let phrases: Vec<String> =
            self.words.split_whitespace().map(searchable).filter(|own| !own.is_empty()).collect();
        let picture = picture_key(&self.words);
        let is_named = |own: &Summary| !self.words.is_empty() && own.picture_keys.contains(&picture);
        let matches = |own: &Summary| {
            let has_words = || !phrases.is_empty() && phrases.iter().all(|phrase| own.words.contains(phrase));
            (own.image_id.starts_with(&self.words) || is_named(own) || has_words()) && self.lets_through(own, gold)
        };
        let rank = |own: &Summary| match own.image_id == self.words {
            true => f32::MIN,
            false if is_named(own) => f32::MIN / 2.0,
            false => self.rank(own),
        };
        // The scene on the screen has neighbours, even if it does not match.
        let wanted = table.summaries().filter(|own| matches(own) || own.image_id == self.around);
        let mut found: Vec<(f32, &Summary)> = wanted.map(|own| (rank(own), own)).collect();
        found.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut found: Vec<&Summary> = found.into_iter().map(|(_, own)| own).collect();

        let place = found.iter().position(|own| own.image_id == self.around);
        let neighbour = |step: isize| Some(&found.get(place?.checked_add_signed(step)?)?.image_id);
        // From a scene that has gone to the end of a queue, the work goes on at its start.
        let is_done = |own: &Summary| self.rank(own) == f32::MAX;
        let resumed = found.first().filter(|first| !is_done(first) && place.is_some_and(|place| is_done(found[place])));
        let neighbours = [neighbour(-1).cloned(), resumed.map(|first| &first.image_id).or(neighbour(1)).cloned()];
        if let Some(place) = place.filter(|&place| !matches(found[place])) {
            found.remove(place);
        }
        let offset = place.map_or(self.offset, |place| place.saturating_sub(PAGE / 2));
        let scenes = found.iter().skip(offset).take(self.limit).map(|own| {
            let Summary { image_id, first_caption, risk, support, reviewed, .. } = own;
            json!({ "image_id": image_id, "caption": first_caption, "risk": risk, "support": support, "reviewed": reviewed })
        });
        let categories: BTreeSet<&str> =
            table.summaries().flat_map(|own| &own.categories).map(|name| &**name).collect();
        json!({
            "scenes": scenes.collect::<Vec<_>>(), "offset": offset, "matches": found.len(), "neighbours": neighbours,
            "images": table.index.images(), "categories": categories, "exact": table.index.has(&self.words), "whole": is_whole,
        })
    }

    fn lets_through(&self, own: &Summary, gold: Option<&Index>) -> bool {
        (self.lexical_type.is_empty() || own.types.iter().any(|kind| kind.name() == self.lexical_type))
            && (self.category.is_empty() || own.categories.iter().any(|category| **category == self.category))
            && gold.is_none_or(|gold| match self.gold {
                GoldFilter::Any => true,
                GoldFilter::InGold => gold.has(&own.image_id),
                GoldFilter::Differing => own.differs_from_gold,
            })
    }

    /// The least comes first.
    fn rank(&self, own: &Summary) -> f32 {
        match self.order {
            Order::Table => 0.0,
            _ if own.reviewed == Some(Reviewed::Accepted) => f32::MAX,
            Order::MostRisk => -own.risk,
            Order::LeastSupport => own.support.unwrap_or(f32::MAX / 2.0),
        }
    }
}
