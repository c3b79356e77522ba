//! One worker's dataflow: read ► chunk ► featurize ► score ► look ► solve ► write.
//!
//! Workers take units from one queue, so none idles while another has a backlog. A unit then stays
//! on its worker, where its batches are in cache.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::{Operator, source};
use timely::dataflow::{Scope, Stream};
use timely::worker::Worker;

use super::workers::Shared;
use crate::engine::{Batch, Solution, Stages};
use crate::error::{Error, Result};
use crate::formats::{PassthroughColumns, Place};
use crate::model::take_flops;
use crate::scene::Scene;
use crate::table::{Cost, Receipt, STAGES};

/// A batch on its way, with what each stage has spent on it.
struct Parcel<T> {
    batch: Batch<T>,
    costs: [Cost; STAGES.len()],
    /// Rides on a unit's last batch.
    closing: Option<Closing>,
}

/// What the writer needs of a unit beside its scenes.
struct Closing {
    unit: usize,
    lines: u64,
    passed: PassthroughColumns,
    /// Each row's place and id, in case it is rejected.
    origins: Vec<(Place, Option<String>)>,
}

type Parcels<'scope, T> = Stream<'scope, (), Vec<Parcel<T>>>;

/// Timely has no back-pressure, so the reader waits while a batch is under way. A probe would do
/// that too, but would make every worker wait for the slowest.
type UnderWay = Rc<Cell<bool>>;

pub(super) fn build(worker: &mut Worker, shared: &Arc<Shared>, stages: Stages) {
    let stages = Rc::new(stages);
    let under_way = UnderWay::default();
    worker.dataflow::<(), _, _>(|scope| {
        let context = (shared, &stages);
        let scenes = read(scope, shared.clone(), under_way.clone());
        let chunked = stage(scenes, 1, context, |stages, batch| Ok(stages.chunk(batch)));
        let featurized = stage(chunked, 2, context, |stages, batch| Ok(stages.featurize(batch)));
        let scored = stage(featurized, 3, context, Stages::score);
        let pixel_use = stage(scored, 4, context, Stages::look);
        let solved = stage(pixel_use, 5, context, {
            let shared = shared.clone();
            // Scene by scene, so that peers can tell a slow batch from a stalled one.
            move |stages, batch| {
                let solved = batch.into_iter().flat_map(|scene| stages.solve(vec![scene]));
                Ok(solved.inspect(|_| shared.progress.tick()).collect())
            }
        });
        write(solved, shared.clone(), under_way);
    });
}

fn read(scope: Scope<'_, ()>, shared: Arc<Shared>, under_way: UnderWay) -> Parcels<'_, ()> {
    source::<_, CapacityContainerBuilder<_>, _, _>(scope, STAGES[0], |capability, operator| {
        let activator = scope.activator_for(operator.address);
        let mut capability = Some(capability);
        let mut waiting = VecDeque::new();
        move |output| {
            if waiting.is_empty() && !under_way.get() {
                waiting = shared.attempt(|| next_unit(&shared)).unwrap_or_default();
            }
            capability.take_if(|_| shared.is_stopped() || waiting.is_empty() && !under_way.get());
            let Some(capability) = &capability else { return };
            if !under_way.replace(true) {
                output.session(capability).give_iterator(waiting.pop_front().into_iter());
            }
            activator.activate();
        }
    })
}

/// The next unit's batches, of which there is at least one; none when the queue is empty.
fn next_unit(shared: &Shared) -> Result<VecDeque<Parcel<()>>> {
    let Some((number, started, fetched)) = shared.take_unit()? else { return Ok(VecDeque::new()) };
    let unit = fetched()?;
    let split = |row: crate::formats::Row| {
        let id = row.parsed.as_ref().ok().map(|gold| gold.scene.image_id.clone());
        ((row.place, id), row.parsed.map(|gold| (gold.scene, ())).map_err(Error::Scene))
    };
    let (origins, mut scenes): (Vec<_>, VecDeque<_>) = unit.rows.into_iter().map(split).unzip();
    let size = shared.job.setup.batch_size();
    let mut parcels = VecDeque::new();
    while let Some(full) = batch_end(&scenes, size) {
        parcels.push_back(Parcel { batch: scenes.drain(..full).collect(), costs: Default::default(), closing: None });
    }
    let mut costs = <[Cost; STAGES.len()]>::default();
    costs[0].seconds = started.elapsed().as_secs_f64();
    parcels.push_back(Parcel {
        batch: scenes.into(),
        costs,
        closing: Some(Closing { unit: number, lines: unit.lines, passed: unit.passed, origins }),
    });
    Ok(parcels)
}

/// Where the first batch ends, if another follows. Huge scenes go in small batches, as features grow with the square.
fn batch_end(scenes: &VecDeque<Result<(Scene, ())>>, size: usize) -> Option<usize> {
    const MOST_CELLS: usize = 1 << 19;
    let mut cells = 0;
    let too_large = scenes.iter().take(size).position(|scene| {
        let items = |(scene, ()): &(Scene, ())| {
            scene.regions.len() + scene.captions.iter().map(|caption| caption.text.len() / 8).sum::<usize>()
        };
        cells += scene.as_ref().map_or(0, items).pow(2);
        cells > MOST_CELLS * size.div_ceil(32)
    });
    Some(too_large.map_or(size, |last| last + 1)).filter(|&end| end < scenes.len())
}

fn stage<'scope, A: 'static, B: 'static>(
    input: Parcels<'scope, A>,
    index: usize,
    (shared, stages): (&Arc<Shared>, &Rc<Stages>),
    step: impl Fn(&Stages, Batch<A>) -> Result<Batch<B>> + 'static,
) -> Parcels<'scope, B> {
    let shared = shared.clone();
    let stages = stages.clone();
    let advance = move |Parcel { batch, mut costs, closing }| {
        let started = Instant::now();
        let batch = shared.attempt(|| step(&stages, batch))?;
        costs[index] = Cost { seconds: started.elapsed().as_secs_f64(), flops: take_flops() };
        Some(Parcel { batch, costs, closing })
    };
    input.unary::<CapacityContainerBuilder<_>, _, _, _>(Pipeline, STAGES[index], |_, _| {
        move |input, output| {
            input.for_each_stamp(|time, parcels| {
                output.session(&time).give_iterator(parcels.flat_map(|parcels| parcels.drain(..)).filter_map(&advance))
            });
        }
    })
}

fn write(input: Parcels<'_, Solution>, shared: Arc<Shared>, under_way: UnderWay) {
    let mut results = Vec::new();
    let mut receipt = Receipt::default();
    input.sink(Pipeline, STAGES[6], move |(input, _)| {
        input.for_each_stamp(|_, parcels| {
            for Parcel { batch, costs, closing } in parcels.flat_map(|parcels| parcels.drain(..)) {
                shared.progress.add_rows(batch.len());
                receipt.costs.iter_mut().zip(costs).for_each(|(sum, cost)| *sum += cost);
                results.extend(batch);
                if let Some(closing) = closing {
                    shared.attempt(|| {
                        commit(&shared, closing, std::mem::take(&mut results), std::mem::take(&mut receipt))
                    });
                }
                under_way.set(false);
            }
        });
    });
}

fn commit(shared: &Shared, closing: Closing, results: Batch<Solution>, mut receipt: Receipt) -> Result<()> {
    let started = Instant::now();
    let kept = results.iter().map(Result::is_ok).collect();
    let mut scenes = Vec::with_capacity(results.len());
    for (result, (place, image_id)) in results.into_iter().zip(closing.origins) {
        match result {
            Ok((scene, solution)) => {
                receipt.add_row(&scene, &solution);
                scenes.push((scene, solution.annotation));
            }
            Err(reason) => receipt.add_reject(place, image_id, reason.to_string()),
        }
    }
    let part = shared.encoder.encode(scenes, &closing.passed, kept)?;
    (receipt.starts_file, receipt.lines) = (shared.job.input.starts_file(closing.unit), closing.lines);
    receipt.costs[6].seconds = started.elapsed().as_secs_f64();
    shared.folder.commit(closing.unit, &receipt, part)?;
    shared.progress.add_rejects(receipt.counts.rejects);
    Ok(())
}
