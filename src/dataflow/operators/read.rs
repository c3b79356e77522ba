//! From a unit's number to its batches of scenes.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::generic::Operator;

use super::background::Background;
use super::stages::Gate;
use super::{Output, Parcel, ParsedUnit, Records};
use crate::dataflow::in_process::InProcess;
use crate::dataflow::shared::Shared;
use crate::engine::batch_end;
use crate::error::{Error, Result};
use crate::formats::{Loaded, Row, Unit};
use crate::scene::ParsedRow;
use crate::table::{Costs, Stage};

/// For each worker: one being read, one being computed and two being written, which a store is slowest at.
const UNITS_UNDER_WAY: usize = 4;

pub(super) struct LoadedUnit {
    number: usize,
    parse: Loaded,
    seconds: f64,
}

/// The clerk reads a little ahead of its workers, and gives each unit to one that has asked.
pub(super) fn load<'scope>(
    deals: Records<'scope, usize>,
    shared: &Arc<Shared>,
) -> Records<'scope, InProcess<LoadedUnit>> {
    let scope = deals.scope();
    let shared = shared.clone();
    deals.unary::<Output<_>, _, _, _>(Exchange::new(|&clerk: &usize| clerk as u64), "load", |_, operator| {
        let activator = || scope.worker().sync_activator_for(operator.address.to_vec());
        if scope.index() == shared.team.own_clerk() {
            shared.loader.get_or_init(activator);
        }
        let workers = shared.team.own_workers().len();
        let mut dealt = VecDeque::new();
        let mut loading = Background::new(&shared, activator());
        let mut loaded = VecDeque::new();
        move |input, output| {
            input.for_each_stamp(|capability, _| dealt.extend(capability.retain_least(0)));
            loaded.extend(loading.finished());
            while !loaded.is_empty()
                && let Some(worker) = shared.asking.pop()
                && let Some((capability, unit)) = loaded.pop_front()
            {
                output.session(&capability).give(InProcess { to: worker, value: unit });
            }
            while loading.running() + loaded.len() <= workers
                && shared.units_under_way.load(Relaxed) <= UNITS_UNDER_WAY * workers
                && let Some(capability) = dealt.pop_front()
            {
                shared.units_under_way.fetch_add(1, Relaxed);
                let number = *capability.time();
                let fetch = shared.job.input.fetch(number);
                loading.start(capability, move |_| {
                    let started = Instant::now();
                    Ok(LoadedUnit { number, parse: fetch()?, seconds: started.elapsed().as_secs_f64() })
                });
            }
        }
    })
}

/// A worker makes scenes of a unit. It keeps their batches, which are in its cache, unless others would idle.
pub(super) fn parse<'scope>(
    units: Records<'scope, InProcess<LoadedUnit>>,
    shared: &Arc<Shared>,
    gate: &Gate,
) -> Records<'scope, InProcess<Parcel<()>>> {
    let owner = units.scope().index();
    let shared = shared.clone();
    let gate = gate.clone();
    units.unary::<Output<_>, _, _, _>(Exchange::new(InProcess::route), "parse", |_, _| {
        move |input, output| {
            input.for_each(|capability, units| {
                for unit in units.drain(..) {
                    gate.note_answer();
                    let parcels = shared.attempt(|| parcels_of(unit.value, owner, &shared)).unwrap_or_default();
                    let workers = shared.team.own_workers();
                    let spreads = shared.job.setup.pictures.is_some() || !shared.asking.is_empty();
                    let takers = workers.cycle().skip_while(|&worker| worker != owner);
                    let routed = takers
                        .zip(parcels)
                        .map(|(taker, value)| InProcess { to: if spreads { taker } else { owner }, value });
                    output.session(&capability).give_iterator(routed);
                }
            });
        }
    })
}

/// There is at least one.
fn parcels_of(loaded: LoadedUnit, owner: usize, shared: &Shared) -> Result<Vec<Parcel<()>>> {
    let started = Instant::now();
    #[cfg(test)]
    assert_ne!(Some(loaded.number), shared.job.panic_at_unit, "a test's panic");
    let unit = (loaded.parse)()?;
    let split = |row: Row| {
        let id = row.image_id().map(str::to_owned);
        let scene = row.parsed.and_then(ParsedRow::into_scene);
        ((row.place, id), scene.map(|scene| (scene, ())).map_err(Error::Scene))
    };
    let (origins, mut scenes): (Vec<_>, VecDeque<_>) = unit.rows.into_iter().map(split).unzip();
    let count = scenes.len();
    let Unit { lines, boxes_left_out, passed, .. } = unit;
    let unit = Arc::new(ParsedUnit { number: loaded.number, owner, lines, boxes_left_out, passed, origins });
    let mut parcels = Vec::new();
    while parcels.is_empty() || !scenes.is_empty() {
        let first = count - scenes.len();
        let batch: Vec<_> = scenes.drain(..batch_end(&scenes, shared.job.setup.engine.batch_size)).collect();
        let rows = (first..first + batch.len()).collect();
        parcels.push(Parcel { unit: unit.clone(), rows, batch, costs: Costs::default() });
    }
    parcels[0].costs.of(Stage::Read).seconds = loaded.seconds + started.elapsed().as_secs_f64();
    Ok(parcels)
}
