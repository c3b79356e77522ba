//! From solved scenes to a part and its receipt in the folder.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::generic::Operator;

use super::background::Background;
use super::{Letter, Output, Parcel, ParsedUnit, Records};
use crate::dataflow::in_process::InProcess;
use crate::dataflow::shared::Shared;
use crate::dataflow::team::Team;
use crate::engine::Solution;
use crate::error::Result;
use crate::formats::PartRows;
use crate::scene::Scene;
use crate::table::{Receipt, Stage};

pub(super) struct EncodedPart {
    bytes: Vec<u8>,
    receipt: Receipt,
}

/// A unit's owner puts its rows back in order, and encodes them once it has them all.
///
/// It counts them, as the frontier would make it wait for every earlier unit of every process.
pub(super) fn encode<'scope>(
    parcels: Records<'scope, InProcess<Parcel<Solution>>>,
    shared: &Arc<Shared>,
) -> Records<'scope, InProcess<EncodedPart>> {
    let shared = shared.clone();
    parcels.unary::<Output<_>, _, _, _>(Exchange::new(InProcess::route), "encode", |_, _| {
        let mut open_units = BTreeMap::new();
        move |input, output| {
            input.for_each(|capability, parcels| {
                for InProcess { value: parcel, .. } in parcels.drain(..) {
                    let unit = parcel.unit.clone();
                    let open = open_units.entry(unit.number).or_insert_with(|| {
                        OpenUnit::new(capability.delayed(&unit.number, 0), shared.encoder.start_part())
                    });
                    shared.attempt(|| {
                        open.add(parcel);
                        Ok(())
                    });
                    if open.kept.len() == unit.origins.len()
                        && let Some(open) = open_units.remove(&unit.number)
                        && let Some((capability, value)) = shared.attempt(|| open.finish(&unit, &shared))
                    {
                        output.session(&capability).give(InProcess { to: shared.team.own_clerk(), value });
                    }
                }
            });
        }
    })
}

/// What has reached the owner of a unit.
struct OpenUnit {
    capability: Capability<usize>,
    rows: PartRows,
    /// For each row so far: whether it is in the part, and not rejected.
    kept: Vec<bool>,
    /// Those that have come ahead of their turn.
    early: BTreeMap<usize, Result<(Scene, Solution)>>,
    receipt: Receipt,
}

impl OpenUnit {
    fn new(capability: Capability<usize>, rows: PartRows) -> Self {
        Self { capability, rows, kept: Vec::new(), early: BTreeMap::new(), receipt: Receipt::default() }
    }

    fn add(&mut self, Parcel { unit, rows, batch, mut costs }: Parcel<Solution>) {
        let started = Instant::now();
        for (row, result) in rows.into_iter().zip(batch) {
            self.early.insert(row, result);
            while let Some(result) = self.early.remove(&self.kept.len()) {
                let (place, image_id) = &unit.origins[self.kept.len()];
                self.kept.push(result.is_ok());
                match result {
                    Ok((scene, solution)) => {
                        self.receipt.add_row(&scene, &solution);
                        self.rows.push(scene, solution.annotation);
                    }
                    Err(fault) => self.receipt.add_reject(place.clone(), image_id.clone(), fault.to_string()),
                }
            }
        }
        costs.of(Stage::Write).seconds += started.elapsed().as_secs_f64();
        self.receipt.costs += costs;
    }

    fn finish(self, unit: &ParsedUnit, shared: &Shared) -> Result<(Capability<usize>, EncodedPart)> {
        let Self { capability, rows, kept, mut receipt, .. } = self;
        let started = Instant::now();
        let bytes = shared.encoder.encode(rows, &unit.passed, kept)?;
        receipt.starts_file = shared.job.input.starts_file(unit.number);
        receipt.lines = unit.lines;
        receipt.counts.regions_under_min_score = unit.boxes_left_out;
        receipt.costs.of(Stage::Write).seconds += started.elapsed().as_secs_f64();
        Ok((capability, EncodedPart { bytes, receipt }))
    }
}

/// The clerk writes each part while the workers go on, and then sends its receipt to the leader.
pub(super) fn commit<'scope>(
    parts: Records<'scope, InProcess<EncodedPart>>,
    shared: &Arc<Shared>,
) -> Records<'scope, Letter<Receipt>> {
    let scope = parts.scope();
    let shared = shared.clone();
    parts.unary::<Output<_>, _, _, _>(Exchange::new(InProcess::route), "commit", |_, operator| {
        let mut writing = Background::new(&shared, scope.worker().sync_activator_for(operator.address.to_vec()));
        move |input, output| {
            input.for_each(|capability, parts| {
                for (capability, part) in
                    parts.drain(..).filter_map(|part| Some((capability.retain_least(0)?, part.value)))
                {
                    let unit = *capability.time();
                    writing
                        .start(capability, move |shared| shared.folder.wait().commit(unit, part.receipt, part.bytes));
                }
            });
            for (capability, content) in writing.finished() {
                let letter = Letter { from_process: shared.team.process, to_clerk: Team::LEADER, content };
                output.session(&capability).give(letter);
                shared.units_under_way.fetch_sub(1, Relaxed);
                shared.wake_loader();
            }
        }
    })
}
