use anstyle::{AnsiColor, Style};
use clap::Args;

use super::{open_table, print, printable};
use crate::error::Result;
use crate::scene::{Fact, Gold, Mention, RegionIndex, RelationKind, slice_chars};

const COLOURS: [AnsiColor; 6] =
    [AnsiColor::Red, AnsiColor::Green, AnsiColor::Blue, AnsiColor::Yellow, AnsiColor::Magenta, AnsiColor::Cyan];

/// Print one scene, with each entity in its own colour
#[derive(Args)]
#[command(after_help = "Examples:\n  entiflow show out 397133\n  entiflow show gold.jsonl 397133")]
pub(super) struct Show {
    /// An output folder or a labelled scene table
    table: String,
    /// The scene's image_id
    id: String,
}

impl Show {
    pub fn run(self) -> Result<()> {
        print(&as_text(&open_table(&self.table)?.find(&self.table, &self.id)?))
    }
}

fn style(entity: usize) -> Style {
    COLOURS[entity % COLOURS.len()].bright(entity / COLOURS.len() % 2 == 1).on_default().bold()
}

fn one_line(text: &str) -> String {
    printable(text).replace('\n', " ")
}

pub(crate) fn as_text(gold: &Gold) -> String {
    let scene = &gold.scene;
    let bold = Style::new().bold();
    let mut lines = vec![
        format!(
            "{bold}{}{bold:#}  {}",
            one_line(&scene.image_id),
            one_line(scene.file_name.as_deref().unwrap_or_default())
        ),
        String::new(),
    ];
    for caption in 0..scene.captions.len() {
        lines.push(format!("  {}", marked_caption(gold, caption)));
        lines.extend(unsupported_in(gold, caption).map(|phrases| format!("      little support for {phrases}")));
    }
    lines.push(String::new());
    lines.extend((0..gold.entities.len()).map(|entity| format!("  {}", described_entity(gold, entity))));
    if let Some(facts @ [_, ..]) = gold.facts.as_deref() {
        lines.push(String::new());
        lines.extend(facts.iter().map(|fact| format!("  {}", described_fact(fact))));
    }
    lines.join("\n")
}

/// Brackets and numbers carry the entities where there is no colour.
fn marked_caption(gold: &Gold, caption: usize) -> String {
    let text = &gold.scene.captions[caption].text;
    let mut mentions: Vec<_> =
        gold.spans().iter().zip(&gold.entity_of).filter(|(span, _)| span.caption_index == caption).collect();
    mentions.sort_unstable();
    let mut line = String::new();
    let mut reach = 0;
    for (&span, entity) in mentions {
        let (style, number) =
            entity.map_or((Style::new().dimmed(), String::new()), |entity| (style(entity), entity.to_string()));
        line += &format!(
            "{}{style}[{}]{number}{style:#}",
            one_line(slice_chars(text, reach, span.char_start)),
            one_line(gold.scene.phrase(span))
        );
        reach = span.char_end;
    }
    line + &one_line(slice_chars(text, reach, text.chars().count()))
}

fn unsupported_in(gold: &Gold, caption: usize) -> Option<String> {
    let supports =
        gold.spans().iter().zip(&gold.stored.supports).filter_map(|(&span, support)| Some((span, (*support)?)));
    let weak = supports.filter(|&(span, support)| span.caption_index == caption && support < Mention::LEAST_SUPPORT);
    weak.map(|(span, support)| format!("[{}] {support:.2}", one_line(gold.scene.phrase(span))))
        .reduce(|a, b| a + ", " + &b)
}

fn described_fact(fact: &Fact) -> String {
    let party = |word: &str, entity: Option<usize>| match entity {
        Some(entity) => format!("{}[{}]{entity}{:#}", style(entity), one_line(word), style(entity)),
        None => one_line(word),
    };
    let object = fact.object.as_ref().map(|object| party(object, fact.object_index));
    let words: Vec<String> =
        [party(&fact.subject, fact.subject_index), one_line(&fact.predicate)].into_iter().chain(object).collect();
    format!("{:<11}{:.2}  {}", fact.kind.name(), fact.confidence, words.join(" "))
}

fn described_entity(gold: &Gold, index: usize) -> String {
    let entity = &gold.entities[index];
    let own = style(index);
    let first = gold
        .entity_of
        .iter()
        .position(|&of| of == Some(index))
        .map_or("", |mention| gold.scene.phrase(gold.spans()[mention]));
    let mut details: Vec<String> = entity.lexical_type.iter().map(|kind| kind.name().to_owned()).collect();
    details.extend(entity.cardinality.map(|count| format!("count {count}")));
    details.extend(
        gold.subsets
            .range((index, 0)..(index + 1, 0))
            .map(|&(_, whole)| format!("subset of {}{whole}{:#}", style(whole), style(whole))),
    );
    let attached = gold.relations.keys().filter(|&&(kind, source, _)| kind != RelationKind::Subset && source == index);
    details.extend(attached.map(|&(kind, _, other)| {
        format!("{} {}{other}{:#}", kind.name().replace('_', " "), style(other), style(other))
    }));
    details.extend(entity.links.iter().map(|(&RegionIndex(region), confidence)| {
        let category = gold.scene.regions[region].category.as_deref().map(one_line);
        let of_box: Vec<String> = category.into_iter().chain(confidence.map(|p| format!("{p:.2}"))).collect();
        if of_box.is_empty() { format!("box {region}") } else { format!("box {region} ({})", of_box.join(" ")) }
    }));
    let best_support = (gold.entity_of.iter().zip(&gold.stored.supports))
        .filter_map(|(&of, &support)| support.filter(|_| of == Some(index)))
        .reduce(f32::max);
    details.extend(best_support.map(|support| format!("support {support:.2}")));
    let unboxed = entity.expected_category.as_ref().filter(|_| entity.links.is_empty());
    details.extend(unboxed.map(|category| format!("no {} box", one_line(category))));
    format!("{own}{index:>2} {:<24}{own:#} {}", one_line(first), details.join(", "))
}
