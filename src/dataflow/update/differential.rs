//! The differential dataflow of updates.
//!
//! ```text
//! images, captions, regions, corrections ─► scenes ─► annotate ─► figures
//! ```
//!
//! An epoch takes three ticks. The first loads the touched images as they are stored. The second changes
//! them, and only the scenes that come out different are annotated. The third retracts them all again, so
//! that between epochs the arrangements hold nothing but the figures.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crossbeam::channel::{Receiver, Sender, unbounded};
use differential_dataflow::AsCollection;
use differential_dataflow::input::InputSession;
use differential_dataflow::operators::count::CountTotal;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::ProbeHandle;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::Operator;
use timely::worker::Worker;

use super::pieces::{self, Piece};
use crate::engine::{Corrected, Engine};
use crate::error::{Error, Result};
use crate::table::stats::{Count, Group, Tallies};

const TICKS: u64 = 3;
/// The tick of an epoch at which its changes happen. At tick 0 of all, the stored figures come in.
const CHANGE: u64 = 2;

/// An image that an epoch may change: its pieces as they are stored, and as they should be.
pub(super) struct Touched {
    pub image_id: String,
    pub before: Vec<Piece>,
    pub after: Vec<Piece>,
}

pub(super) enum Event {
    /// The image's stored row is out of date.
    Retracted(String),
    /// The image's new row, or why it keeps the old one.
    Annotated(String, Box<Result<Corrected>>),
    /// A change to one of the figures.
    Counted(Count),
    Failed(Error),
    EpochDone,
}

/// The workers end when this is dropped.
pub(super) struct Differential {
    epochs: Sender<Vec<Touched>>,
    events: Receiver<Event>,
}

/// An image's sorted pieces, the tick, and 1 or -1.
type SceneChange = ((String, Vec<Piece>), u64, i64);
/// A count's group and name, the tick, and how much is added to it.
type FigureChange = ((Group, String), u64, i64);

impl Differential {
    pub fn start(engine: Engine, tallies: &Tallies, workers: usize) -> Self {
        let (epochs, to_run) = unbounded();
        let (report, events) = unbounded();
        let stored: Vec<Count> = tallies.counts().collect();
        std::thread::spawn(move || {
            drop(timely::execute(timely::Config::process(workers), move |worker| {
                let (inputs, probe) = build(worker, engine.clone(), report.clone());
                if worker.index() == 0 {
                    drive(worker, inputs, &probe, &stored, &to_run, &report);
                }
            }));
        });
        Self { epochs, events }
    }

    /// Runs one epoch. `waiting` is called several times a second, and its error ends the epoch.
    pub fn run(&self, touched: Vec<Touched>, waiting: &mut dyn FnMut(usize) -> Result<()>) -> Result<Vec<Event>> {
        let stopped = || Error::Failed("a bug in entiflow stopped the update".into());
        let mut events = Vec::new();
        let mut annotated = 0;
        self.epochs.send(touched).map_err(|_| stopped())?;
        loop {
            match self.events.recv_timeout(crate::dataflow::MOMENT) {
                Ok(Event::EpochDone) => return Ok(events),
                Ok(Event::Failed(error)) => return Err(error),
                Ok(event) => {
                    annotated += usize::from(matches!(event, Event::Annotated(..)));
                    events.push(event);
                }
                Err(cause) if cause.is_timeout() => {}
                Err(_) => return Err(stopped()),
            }
            waiting(annotated)?;
        }
    }
}

struct Inputs {
    /// Keyed by image: images, captions, regions and corrections.
    pieces: [InputSession<u64, (String, Piece), i64>; 4],
    stored_figures: InputSession<u64, (Group, String), i64>,
}

fn build(worker: &mut Worker, engine: Engine, report: Sender<Event>) -> (Inputs, ProbeHandle<u64>) {
    let mut inputs =
        Inputs { pieces: std::array::from_fn(|_| InputSession::new()), stored_figures: InputSession::new() };
    let probe = ProbeHandle::new();
    worker.dataflow::<u64, _, _>(|scope| {
        let [images, captions, regions, corrections] = inputs.pieces.each_mut().map(|input| input.to_collection(scope));
        let scenes = images.concatenate([captions, regions, corrections]).reduce_named("scenes", |_, pieces, scene| {
            if matches!(pieces[0].0, Piece::Image { .. }) {
                scene.push((pieces.iter().map(|&(piece, _)| piece.clone()).collect::<Vec<_>>(), 1i64));
            }
        });

        let events = report.clone();
        let counts = scenes.inner.unary::<CapacityContainerBuilder<Vec<_>>, _, _, _>(Pipeline, "annotate", |_, _| {
            move |input, output| {
                input.for_each_stamp(|capability, batches| {
                    let changes = batches
                        .flat_map(|batch| batch.drain(..))
                        .filter(|&(_, tick, _)| tick % TICKS == CHANGE)
                        .collect();
                    // A panic that left the operator would leave the other workers waiting for this one.
                    let counts = catch_unwind(AssertUnwindSafe(|| annotate(changes, &engine, &events)));
                    match counts.unwrap_or_else(|panic| Err(Error::bug(&*panic))) {
                        Ok(counts) => output.session(&capability).give_iterator(counts.into_iter()),
                        Err(error) => drop(events.send(Event::Failed(error))),
                    }
                });
            }
        });
        let figures = counts.as_collection().concat(inputs.stored_figures.to_collection(scope)).count_total();
        let changed = figures.inspect(move |((name, total), tick, sign)| {
            if *tick > 0 {
                drop(report.send(Event::Counted((name.clone(), total * *sign as i64))));
            }
        });
        changed.probe_with(&probe);
    });
    (inputs, probe)
}

/// Worker 0 feeds the epochs in. The others have closed their inputs, and only work.
fn drive(
    worker: &mut Worker,
    mut inputs: Inputs,
    probe: &ProbeHandle<u64>,
    stored: &[Count],
    epochs: &Receiver<Vec<Touched>>,
    report: &Sender<Event>,
) {
    stored.iter().for_each(|(name, count)| inputs.stored_figures.update(name.clone(), *count));
    for (change, touched) in (CHANGE..).step_by(TICKS as usize).zip(epochs) {
        for Touched { image_id, before, after } in touched {
            for (piece, from) in before
                .into_iter()
                .map(|piece| (piece, change - 1))
                .chain(after.into_iter().map(|piece| (piece, change)))
            {
                let input = &mut inputs.pieces[match piece {
                    Piece::Image { .. } | Piece::Counted(_) => 0,
                    Piece::Caption { .. } => 1,
                    Piece::Region { .. } => 2,
                    Piece::Correction(..) => 3,
                }];
                input.update_at((image_id.clone(), piece.clone()), from, 1);
                input.update_at((image_id.clone(), piece), from + 1, -1);
            }
        }
        let next = change + 2;
        for input in &mut inputs.pieces {
            input.advance_to(next);
            input.flush();
        }
        inputs.stored_figures.advance_to(next);
        inputs.stored_figures.flush();
        worker.step_or_park_while(None, || probe.less_than(&next));
        drop(report.send(Event::EpochDone));
    }
}

/// Reports the changed scenes' rows, and returns the changes to the figures.
fn annotate(changes: Vec<SceneChange>, engine: &Engine, report: &Sender<Event>) -> Result<Vec<FigureChange>> {
    let mut counts: Vec<_> = Vec::new();
    let (added, retracted): (Vec<_>, Vec<_>) = changes.into_iter().partition(|&(_, _, sign)| sign > 0);
    for ((image_id, pieces), tick, _) in retracted {
        counts.extend(pieces::counted(&pieces).into_iter().map(|(name, count)| (name, tick, -count)));
        drop(report.send(Event::Retracted(image_id)));
    }
    for batch in added.chunks(engine.batch_size) {
        let scenes: Vec<_> =
            batch.iter().map(|((id, pieces), ..)| pieces::into_scene(id.clone(), pieces.clone())).collect();
        let untouched = scenes.iter().filter(|(_, corrections)| corrections.is_empty()).map(|(scene, _)| scene.clone());
        let mut plain = engine.run(untouched.map(Ok))?.into_iter();
        for (((image_id, pieces), tick, _), (scene, corrections)) in batch.iter().zip(scenes) {
            let row = match corrections.is_empty().then(|| plain.next()).flatten() {
                Some(row) => row.map(|(scene, solution)| Corrected { scene, solution, unapplied: Vec::new() }),
                None => engine.correct(scene, &corrections),
            };
            let own = match &row {
                Ok(row) => Tallies::of(&row.scene, &row.solution.annotation),
                Err(Error::Scene(_)) => pieces::counted(pieces),
                Err(failure) => return Err(failure.clone()),
            };
            counts.extend(own.into_iter().map(|(name, count)| (name, *tick, count)));
            drop(report.send(Event::Annotated(image_id.clone(), Box::new(row))));
        }
    }
    Ok(counts)
}
