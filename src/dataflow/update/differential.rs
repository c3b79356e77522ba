//! The dataflow of updates. Epochs are its timestamps.
//!
//! ```text
//! changed scenes ─► annotate ─► counts, less those of the rows that they replace ─► figures
//! ```
//!
//! The figures are a differential collection, which starts from the stored ones. Nothing else is arranged.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crossbeam::channel::{Receiver, Sender, unbounded};
use differential_dataflow::AsCollection;
use differential_dataflow::input::InputSession;
use differential_dataflow::operators::count::CountTotal;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::generic::Operator;
use timely::dataflow::{InputHandleVec, ProbeHandle};
use timely::worker::Worker;

use crate::dataflow::in_process::InProcess;
use crate::engine::corrections::Correction;
use crate::engine::{Corrected, Engine};
use crate::error::{Error, Result};
use crate::scene::Scene;
use crate::table::stats::{Count, Group, Tallies};

/// An image whose row is out of date.
#[derive(Clone)]
pub(super) struct Outdated {
    /// `None` if it is deleted.
    pub scene: Option<Scene>,
    pub corrections: Vec<Correction>,
    /// What its stored row adds to the figures.
    pub counted: Vec<Count>,
}

/// What came of an epoch.
#[derive(Default)]
pub(super) struct Results {
    /// Each image's new row, or why it keeps the old one.
    pub rows: Vec<(String, Result<Corrected>)>,
    /// What is added to the figures.
    pub counts: Vec<Count>,
}

enum Event {
    Annotated(String, Box<Result<Corrected>>),
    Counted(Count),
    Failed(Error),
    EpochDone,
}

/// The workers end when this is dropped.
pub(super) struct Differential {
    epochs: Sender<Vec<Outdated>>,
    events: Receiver<Event>,
}

impl Differential {
    pub fn start(engine: Engine, tallies: &Tallies, workers: usize) -> Self {
        let (epochs, to_run) = unbounded();
        let (report, events) = unbounded();
        let stored: Vec<Count> = tallies.counts().collect();
        std::thread::spawn(move || {
            drop(timely::execute(timely::Config::process(workers), move |worker| {
                let mut handles = build(worker, engine.clone(), report.clone());
                // The other workers close their inputs, and only work.
                if worker.index() == 0 {
                    stored.iter().for_each(|(name, count)| handles.stored_figures.update(name.clone(), *count));
                    for (epoch, outdated) in (1..).zip(&to_run) {
                        handles.run(worker, epoch, outdated, engine.batch_size);
                        drop(report.send(Event::EpochDone));
                    }
                }
            }));
        });
        Self { epochs, events }
    }

    /// Runs one epoch. `waiting` is told several times a second how many rows are done, and its error ends the epoch.
    pub fn run(&self, outdated: Vec<Outdated>, waiting: &mut dyn FnMut(usize) -> Result<()>) -> Result<Results> {
        let stopped = || Error::Failed("a bug in entiflow stopped the update".into());
        let mut results = Results::default();
        self.epochs.send(outdated).map_err(|_| stopped())?;
        loop {
            match self.events.recv_timeout(crate::dataflow::MOMENT) {
                Ok(Event::EpochDone) => return Ok(results),
                Ok(Event::Failed(error)) => return Err(error),
                Ok(Event::Annotated(image_id, row)) => results.rows.push((image_id, *row)),
                Ok(Event::Counted(count)) => results.counts.push(count),
                Err(cause) if cause.is_timeout() => {}
                Err(_) => return Err(stopped()),
            }
            waiting(results.rows.len())?;
        }
    }
}

struct Handles {
    batches: InputHandleVec<u64, InProcess<Vec<Outdated>>>,
    /// They come in at epoch 0.
    stored_figures: InputSession<u64, (Group, String), i64>,
    probe: ProbeHandle<u64>,
}

impl Handles {
    fn run(&mut self, worker: &mut Worker, epoch: u64, outdated: Vec<Outdated>, batch_size: usize) {
        self.batches.advance_to(epoch);
        let batches = outdated.len().div_ceil(batch_size);
        let mut outdated = outdated.into_iter();
        for batch in 0..batches {
            let value = outdated.by_ref().take(batch_size).collect();
            self.batches.send(InProcess { to: batch % worker.peers(), value });
        }
        self.batches.advance_to(epoch + 1);
        self.stored_figures.advance_to(epoch + 1);
        self.stored_figures.flush();
        worker.step_or_park_while(None, || self.probe.less_equal(&epoch));
    }
}

fn build(worker: &mut Worker, engine: Engine, report: Sender<Event>) -> Handles {
    let mut handles =
        Handles { batches: InputHandleVec::new(), stored_figures: InputSession::new(), probe: ProbeHandle::new() };
    worker.dataflow::<u64, _, _>(|scope| {
        let events = report.clone();
        let batches = handles.batches.to_stream(scope);
        let by_batch = Exchange::new(InProcess::route);
        let counts = batches.unary::<CapacityContainerBuilder<Vec<_>>, _, _, _>(by_batch, "annotate", |_, _| {
            move |input, output| {
                input.for_each_stamp(|capability, batches| {
                    let epoch = capability.least().copied().unwrap_or_default();
                    for batch in batches.flat_map(|batches| batches.drain(..)) {
                        // A panic that left the operator would leave the other workers waiting for this one.
                        let counts = catch_unwind(AssertUnwindSafe(|| annotate(batch.value, &engine, &events)));
                        match counts.unwrap_or_else(|panic| Err(Error::bug(&*panic))) {
                            Ok(counts) => output
                                .session(&capability)
                                .give_iterator(counts.counts().map(|(name, count)| (name, epoch, count))),
                            Err(error) => drop(events.send(Event::Failed(error))),
                        }
                    }
                });
            }
        });
        let figures = counts.as_collection().concat(handles.stored_figures.to_collection(scope)).count_total();
        let changed = figures.inspect(move |((name, total), epoch, sign)| {
            if *epoch > 0 {
                drop(report.send(Event::Counted((name.clone(), total * *sign as i64))));
            }
        });
        changed.probe_with(&handles.probe);
    });
    handles
}

/// Reports a batch's new rows, and returns what they change of the figures.
fn annotate(batch: Vec<Outdated>, engine: &Engine, report: &Sender<Event>) -> Result<Tallies> {
    let uncorrected = batch.iter().filter(|image| image.corrections.is_empty()).filter_map(|image| image.scene.clone());
    let mut plain = engine.run(uncorrected.map(Ok))?.into_iter();
    let mut changes = Tallies::default();
    for Outdated { scene, corrections, counted } in batch {
        let mut keeps_its_row = false;
        if let Some(scene) = scene {
            let image_id = scene.image_id.clone();
            let row = match corrections.is_empty().then(|| plain.next()).flatten() {
                Some(row) => row.map(|(scene, solution)| Corrected { scene, solution, unapplied: Vec::new() }),
                None => engine.correct(scene, &corrections),
            };
            match &row {
                Ok(row) => changes.add_scene(&row.scene, &row.solution.annotation),
                Err(Error::Scene(_)) => keeps_its_row = true,
                Err(failure) => return Err(failure.clone()),
            }
            drop(report.send(Event::Annotated(image_id, Box::new(row))));
        }
        if !keeps_its_row {
            counted.into_iter().for_each(|((group, name), count)| changes.add(group, &name, -count));
        }
    }
    Ok(changes)
}
