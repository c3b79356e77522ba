//! The engine's stages as operators, and the ILP workers.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use timely::dataflow::channels::pact::{Exchange, Pipeline};
use timely::dataflow::operators::OkErr;
use timely::dataflow::operators::generic::Operator;

use super::{Output, Parcel, Records};
use crate::dataflow::in_process::InProcess;
use crate::dataflow::shared::Shared;
use crate::engine::{Attempt, Batch, Engine, Scored, Solution};
use crate::error::Result;
use crate::table::{Costs, Stage};

/// For each worker. A scene that waits holds all its scores, so past this no new batch is begun.
const SEARCHES_WAITING: usize = 8;

/// One worker's back-pressure, which timely does not have.
#[derive(Clone, Default)]
pub(super) struct Gate(Rc<GateState>);

#[derive(Default)]
struct GateState {
    /// A thread gains nothing from a second batch between the gate and the solver, and a batch's features can be huge.
    has_batch: Cell<bool>,
    has_asked: Cell<bool>,
}

impl Gate {
    pub fn note_answer(&self) {
        self.0.has_asked.set(false);
    }
}

/// Lets a worker's batches into the stages one after the other, and asks for a unit once the last has gone in.
pub(super) fn admit<'scope>(
    parcels: Records<'scope, InProcess<Parcel<()>>>,
    shared: &Arc<Shared>,
    gate: &Gate,
) -> Records<'scope, Parcel<()>> {
    let scope = parcels.scope();
    let worker = scope.index();
    let shared = shared.clone();
    let gate = gate.0.clone();
    parcels.unary::<Output<_>, _, _, _>(Exchange::new(InProcess::route), "admit", |_, operator| {
        let activator = scope.activator_for(operator.address);
        let workers = shared.team.own_workers();
        let mut waiting = VecDeque::new();
        move |input, output| {
            input.for_each(|capability, parcels| {
                waiting
                    .extend(parcels.drain(..).filter_map(|parcel| Some((capability.retain_least(0)?, parcel.value))));
            });
            let is_backed_up = shared.searches_waiting.load(Relaxed) > SEARCHES_WAITING * workers.len();
            if !gate.has_batch.get()
                && !is_backed_up
                && let Some((capability, parcel)) = waiting.pop_front()
            {
                gate.has_batch.set(true);
                output.session(&capability).give(parcel);
            }
            if !waiting.is_empty() {
                activator.activate_after(Duration::from_millis(is_backed_up.into()));
            } else if workers.contains(&worker) && !gate.has_asked.replace(true) {
                shared.asking.push(worker);
                shared.wake_loader();
            }
        }
    })
}

impl<A> Parcel<A> {
    /// `step` adds its floating-point operations to the count that it is given. `None` if the run has stopped.
    fn through<B>(
        self,
        stage: Stage,
        shared: &Shared,
        step: impl FnOnce(&Engine, Batch<A>, &mut u64) -> Result<Batch<B>>,
    ) -> Option<Parcel<B>> {
        let Self { unit, rows, batch, mut costs } = self;
        let started = Instant::now();
        let cost = costs.of(stage);
        let batch = shared.attempt(|| step(&shared.job.setup.engine, batch, &mut cost.flops))?;
        cost.seconds += started.elapsed().as_secs_f64();
        Some(Parcel { unit, rows, batch, costs })
    }
}

pub(super) fn stage<'scope, A: 'static, B: 'static>(
    parcels: Records<'scope, Parcel<A>>,
    stage: Stage,
    shared: &Arc<Shared>,
    step: impl Fn(&Engine, Batch<A>, &mut u64) -> Result<Batch<B>> + 'static,
) -> Records<'scope, Parcel<B>> {
    let shared = shared.clone();
    parcels.unary::<Output<_>, _, _, _>(Pipeline, stage.name(), |_, _| {
        move |input, output| {
            input.for_each(|capability, parcels| {
                let advanced = parcels.drain(..).filter_map(|parcel| parcel.through(stage, &shared, &step));
                output.session(&capability).give_iterator(advanced);
            });
        }
    })
}

type Solved = InProcess<Parcel<Solution>>;
type Hard = InProcess<Parcel<Scored>>;

fn to_owner(parcel: Parcel<Solution>, shared: &Shared) -> Solved {
    shared.rows_solved.fetch_add(parcel.batch.len() as u64, Relaxed);
    InProcess { to: parcel.unit.owner, value: parcel }
}

/// Solves the scenes that take a moment, which are nearly all. Each of the others is addressed to an ILP worker.
pub(super) fn solve<'scope>(
    parcels: Records<'scope, Parcel<Scored>>,
    shared: &Arc<Shared>,
    gate: &Gate,
) -> (Records<'scope, Solved>, Records<'scope, Hard>) {
    let shared = shared.clone();
    let gate = gate.0.clone();
    let sorted = parcels.unary::<Output<_>, _, _, _>(Pipeline, Stage::Solve.name(), |_, _| {
        move |input, output| {
            input.for_each(|capability, parcels| {
                for parcel in parcels.drain(..) {
                    let tried =
                        parcel.through(Stage::Solve, &shared, |engine, batch, _| Ok(engine.solve_quickly(batch)));
                    output.session(&capability).give_iterator(tried.into_iter().flat_map(|tried| sort(tried, &shared)));
                    gate.has_batch.set(false);
                }
            });
        }
    });
    sorted.ok_err(std::convert::identity)
}

fn sort(Parcel { unit, rows, batch, costs }: Parcel<Attempt>, shared: &Shared) -> Vec<Result<Solved, Hard>> {
    let workers = shared.team.own_workers();
    let mut solved = Parcel { unit: unit.clone(), rows: Vec::new(), batch: Vec::with_capacity(batch.len()), costs };
    let mut sorted = Vec::new();
    for (row, item) in rows.into_iter().zip(batch) {
        let result = match item {
            Ok((scene, Attempt::NeedsSearch(scored))) => {
                let to = workers.start + crate::text::hash(scene.image_id.as_bytes()) as usize % workers.len();
                let batch = vec![Ok((scene, *scored))];
                let value = Parcel { unit: unit.clone(), rows: vec![row], batch, costs: Costs::default() };
                shared.searches_waiting.fetch_add(1, Relaxed);
                sorted.push(Err(InProcess { to, value }));
                continue;
            }
            Ok((scene, Attempt::Solved(solution))) => Ok((scene, solution)),
            Err(fault) => Err(fault),
        };
        solved.rows.push(row);
        solved.batch.push(result);
    }
    match sorted.first_mut() {
        // A unit is closed by its last row, so a parcel without any might come too late.
        Some(Err(hard)) if solved.rows.is_empty() => hard.value.costs = costs,
        _ => sorted.push(Ok(to_owner(solved, shared))),
    }
    sorted
}

/// Every worker is an ILP worker too, for its share of the images. It takes one scene a step, so its other operators
/// keep their turns.
pub(super) fn search<'scope>(scenes: Records<'scope, Hard>, shared: &Arc<Shared>) -> Records<'scope, Solved> {
    let scope = scenes.scope();
    let shared = shared.clone();
    scenes.unary::<Output<_>, _, _, _>(Exchange::new(InProcess::route), "search", |_, operator| {
        let activator = scope.activator_for(operator.address);
        let mut waiting = VecDeque::new();
        move |input, output| {
            input.for_each(|capability, scenes| {
                waiting.extend(scenes.drain(..).filter_map(|scene| Some((capability.retain_least(0)?, scene.value))));
            });
            let Some((capability, parcel)) = waiting.pop_front() else { return };
            if let Some(solved) = parcel.through(Stage::Solve, &shared, |engine, batch, _| Ok(engine.solve(batch))) {
                output.session(&capability).give(to_owner(solved, &shared));
            }
            shared.searches_waiting.fetch_sub(1, Relaxed);
            activator.activate();
        }
    })
}
