use clap::Args;

use super::{open_table, print, print_json, printable, warn};
use crate::error::Result;
use crate::scene::Limits;
use crate::storage::Location;
use crate::table;
use crate::table::stats::{Stats as Figures, Tallies};
use crate::wording::grouped;

/// Print a corpus's figures: mentions, entities, facts, and how much is grounded and supported
#[derive(Args)]
#[command(after_help = "Examples:\n  entiflow stats out\n  entiflow stats gold.jsonl --json")]
pub(super) struct Stats {
    /// An output folder or a labelled scene table
    table: String,
    /// Print every figure as JSON
    #[arg(long)]
    json: bool,
}

impl Stats {
    pub fn run(self) -> Result<()> {
        let location = Location::parse(&self.table)?;
        let figures = Figures::from(&match table::stored_tallies(location.clone())? {
            Some(stored) => {
                table::pending_warning(&location).iter().for_each(|warning| warn(warning));
                stored
            }
            None => self.count()?,
        });
        if self.json { print_json(&figures) } else { print(&printable(&as_text(&figures))) }
    }

    fn count(&self) -> Result<Tallies> {
        let mut tallies = Tallies::default();
        open_table(&self.table)?.for_each_gold(&Limits::LOOSEST, |row, _| {
            let (scene, annotation) = row.into_annotated();
            tallies.add_scene(&scene, &annotation);
            Ok(())
        })?;
        Ok(tallies)
    }
}

fn as_text(figures: &Figures) -> String {
    let count = |count: i64| grouped(count as u64);
    let share = |part: i64, whole: i64| format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64);
    let mut lines: Vec<String> =
        figures.totals.iter().map(|(name, &total)| format!("{name:<38}{:>12}", count(total))).collect();
    lines.extend(
        figures
            .relations
            .iter()
            .map(|(kind, &total)| format!("{:<38}{:>12}", format!("{kind} relations"), count(total))),
    );
    lines.push(String::new());
    lines.extend(figures.ratios.iter().map(|(name, value)| match name.strip_prefix("percent_") {
        Some(name) => format!("{:<38}{value:>11.1}%", name.replace('_', " ")),
        None => format!("{:<38}{value:>12.2}", name.replace('_', " ")),
    }));
    lines.push(format!("\n{:<14}{:>12}{:>12}{:>12}", "type", "mentions", "entities", "grounded"));
    lines.extend(figures.types.iter().map(|(name, of)| {
        format!(
            "{name:<14}{:>12}{:>12}{:>12}",
            count(of.mentions),
            count(of.entities),
            share(of.grounded_entities, of.entities)
        )
    }));
    lines.extend(
        (!figures.categories.is_empty())
            .then(|| format!("\n{:<26}{:>12}{:>12}", "commonest categories", "regions", "described")),
    );
    lines.extend(figures.categories.iter().take(10).map(|(name, of)| {
        format!("{name:<26}{:>12}{:>12}", count(of.regions), share(of.described_regions, of.regions))
    }));
    let rankings = [
        ("facts by kind", &figures.facts_of_kind),
        ("commonest actions", &figures.commonest_actions),
        ("commonest unsupported words", &figures.commonest_unsupported_words),
        ("commonest words with no category", &figures.commonest_words_without_category),
    ];
    for (heading, counts) in rankings.into_iter().filter(|(_, counts)| !counts.is_empty()) {
        lines.push(format!("\n{heading}"));
        lines.extend(counts.iter().map(|(word, &uses)| format!("{word:<26}{:>12}", count(uses))));
    }
    lines.join("\n")
}
