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
use crate::engine::{Batch, Engine, Solution, batch_end};
use crate::error::{Error, Result};
use crate::formats::{PartRows, PassthroughColumns, Place, Row};
use crate::scene::ParsedRow;
use crate::table::{Costs, Receipt, Stage};

/// A batch on its way, with what each stage has spent on it.
struct Parcel<T> {
    batch: Batch<T>,
    costs: Costs,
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

pub(super) fn build(worker: &mut Worker, shared: &Arc<Shared>) {
    let under_way = UnderWay::default();
    worker.dataflow::<(), _, _>(|scope| {
        let scenes = read(scope, shared.clone(), under_way.clone());
        let chunked = stage(scenes, Stage::Chunk, shared, |engine, batch, flops| Ok(engine.chunk(batch, flops)));
        let featurized = stage(chunked, Stage::Featurize, shared, |engine, batch, _| Ok(engine.featurize(batch)));
        let scored = stage(featurized, Stage::Score, shared, Engine::score);
        let with_pixels = stage(scored, Stage::Look, shared, |engine, batch, _| engine.look(batch));
        let solved = stage(with_pixels, Stage::Solve, shared, {
            let shared = shared.clone();
            // Scene by scene, so that peers can tell a slow batch from a stalled one.
            move |engine, batch, _| {
                let solved = batch.into_iter().flat_map(|scene| engine.solve(vec![scene]));
                Ok(solved.inspect(|_| shared.progress.tick()).collect())
            }
        });
        write(solved, shared.clone(), under_way);
    });
}

fn read(scope: Scope<'_, ()>, shared: Arc<Shared>, under_way: UnderWay) -> Parcels<'_, ()> {
    source::<_, CapacityContainerBuilder<_>, _, _>(scope, Stage::Read.name(), |capability, operator| {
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
    let split = |row: Row| {
        let id = row.parsed.as_ref().ok().map(|parsed| parsed.image_id().to_owned());
        let scene = row.parsed.and_then(ParsedRow::into_scene);
        ((row.place, id), scene.map(|scene| (scene, ())).map_err(Error::Scene))
    };
    let (origins, mut scenes): (Vec<_>, VecDeque<_>) = unit.rows.into_iter().map(split).unzip();
    let mut parcels = VecDeque::new();
    loop {
        let batch = scenes.drain(..batch_end(&scenes, shared.job.setup.engine.batch_size)).collect();
        if scenes.is_empty() {
            let mut costs = Costs::default();
            costs.of(Stage::Read).seconds = started.elapsed().as_secs_f64();
            let closing = Closing { unit: number, lines: unit.lines, passed: unit.passed, origins };
            parcels.push_back(Parcel { batch, costs, closing: Some(closing) });
            return Ok(parcels);
        }
        parcels.push_back(Parcel { batch, costs: Costs::default(), closing: None });
    }
}

/// `step` adds its floating-point operations to the count that it is given.
fn stage<'scope, A: 'static, B: 'static>(
    input: Parcels<'scope, A>,
    stage: Stage,
    shared: &Arc<Shared>,
    step: impl Fn(&Engine, Batch<A>, &mut u64) -> Result<Batch<B>> + 'static,
) -> Parcels<'scope, B> {
    let shared = shared.clone();
    let advance = move |Parcel { batch, mut costs, closing }| {
        let started = Instant::now();
        let cost = costs.of(stage);
        let batch = shared.attempt(|| step(&shared.job.setup.engine, batch, &mut cost.flops))?;
        cost.seconds = started.elapsed().as_secs_f64();
        Some(Parcel { batch, costs, closing })
    };
    input.unary::<CapacityContainerBuilder<_>, _, _, _>(Pipeline, stage.name(), |_, _| {
        move |input, output| {
            input.for_each_stamp(|time, parcels| {
                output.session(&time).give_iterator(parcels.flat_map(|parcels| parcels.drain(..)).filter_map(&advance))
            });
        }
    })
}

fn write(input: Parcels<'_, Solution>, shared: Arc<Shared>, under_way: UnderWay) {
    let mut open = OpenUnit::default();
    input.sink(Pipeline, Stage::Write.name(), move |(input, _)| {
        input.for_each_stamp(|_, parcels| {
            for Parcel { batch, costs, closing } in parcels.flat_map(|parcels| parcels.drain(..)) {
                shared.progress.add_rows(batch.len());
                shared.attempt(|| {
                    open.add(batch, costs);
                    closing.map_or(Ok(()), |closing| std::mem::take(&mut open).commit(&shared, closing))
                });
                under_way.set(false);
            }
        });
    });
}

/// What has reached the writer of the unit that is under way.
#[derive(Default)]
struct OpenUnit {
    rows: PartRows,
    /// For each row that came in: why it was rejected, if it was.
    faults: Vec<Option<Error>>,
    receipt: Receipt,
}

impl OpenUnit {
    fn add(&mut self, batch: Batch<Solution>, mut costs: Costs) {
        let started = Instant::now();
        for result in batch {
            let added = result.map(|(scene, solution)| {
                self.receipt.add_row(&scene, &solution);
                self.rows.push(scene, solution.annotation);
            });
            self.faults.push(added.err());
        }
        costs.of(Stage::Write).seconds = started.elapsed().as_secs_f64();
        self.receipt.costs += costs;
    }

    fn commit(self, shared: &Shared, closing: Closing) -> Result<()> {
        let Self { rows, faults, mut receipt } = self;
        let started = Instant::now();
        let part = shared.encoder.encode(rows, &closing.passed, faults.iter().map(Option::is_none).collect())?;
        for (fault, (place, image_id)) in faults.into_iter().zip(closing.origins) {
            if let Some(reason) = fault {
                receipt.add_reject(place, image_id, reason.to_string());
            }
        }
        receipt.starts_file = shared.job.input.starts_file(closing.unit);
        receipt.lines = closing.lines;
        receipt.costs.of(Stage::Write).seconds += started.elapsed().as_secs_f64();
        let receipt = shared.folder.commit(closing.unit, receipt, part)?;
        shared.progress.add_rejects(receipt.counts.rejects);
        Ok(())
    }
}
