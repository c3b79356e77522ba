//! The dataflow of a bulk run, which spans all its processes. A unit's number is its timestamp.
//!
//! ```text
//! leader   deal ─┐                                                                  ┌─► ledger
//! clerk          └─► load ─┐                                             ┌─► commit ┘
//! workers                  └─► parse ► admit ► chunk ► featurize ►       │
//!                              score ► look ► solve ─┬──────────┬► encode┘
//!                                                    └► search ─┘
//! ```
//!
//! Only units' numbers, receipts and the clerks' messages cross between processes.

mod background;
mod read;
mod stages;
mod write;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::generic::Operator;
use timely::dataflow::operators::{Concat, Probe};
use timely::dataflow::{InputHandleVec, ProbeHandle, Stream};
use timely::worker::Worker;

use super::peers::Message;
use super::shared::Shared;
use crate::engine::{Batch, Engine};
use crate::formats::{PassthroughColumns, Place};
use crate::table::{Costs, Receipt, Stage};

type Records<'scope, T> = Stream<'scope, usize, Vec<T>>;
type Output<T> = CapacityContainerBuilder<Vec<T>>;

/// What has arrived for a clerk, each with its timestamp and the process that sent it.
pub(super) type Inbox<T> = Rc<RefCell<VecDeque<(usize, usize, T)>>>;

/// A record on its way from one process to a clerk.
#[derive(Clone, Serialize, serde::Deserialize)]
pub(super) struct Letter<T> {
    pub from_process: usize,
    pub to_clerk: usize,
    pub content: T,
}

/// Some of a unit's scenes, with what each stage has spent on them.
struct Parcel<T> {
    unit: Arc<ParsedUnit>,
    /// Where each scene is in the unit.
    rows: Vec<usize>,
    batch: Batch<T>,
    costs: Costs,
}

/// What a unit's part and receipt need beside its scenes.
struct ParsedUnit {
    number: usize,
    /// The worker that parsed it, and will encode it.
    owner: usize,
    lines: u64,
    boxes_left_out: u64,
    passed: PassthroughColumns,
    /// Each row's place and id, in case it is rejected.
    origins: Vec<(Place, Option<String>)>,
}

/// The dataflow's ends. Only clerks keep them.
pub(super) struct Handles {
    /// At each unit's timestamp, the clerk that is to do it.
    pub deals: InputHandleVec<usize, usize>,
    pub receipts: Inbox<Receipt>,
    /// Its frontier is the oldest unit whose receipt has not reached the leader.
    pub probe: ProbeHandle<usize>,
    pub outbox: InputHandleVec<usize, Letter<Message>>,
    pub messages: Inbox<Message>,
}

pub(super) fn build(worker: &mut Worker, shared: &Arc<Shared>) -> Handles {
    let mut handles = Handles {
        deals: InputHandleVec::new(),
        receipts: Inbox::default(),
        probe: ProbeHandle::new(),
        outbox: InputHandleVec::new(),
        messages: Inbox::default(),
    };
    let gate = stages::Gate::default();
    worker.dataflow::<usize, _, _>(|scope| {
        let loaded = read::load(handles.deals.to_stream(scope), shared);
        let scenes = stages::admit(read::parse(loaded, shared, &gate), shared, &gate);
        let chunked =
            stages::stage(scenes, Stage::Chunk, shared, |engine, batch, flops| Ok(engine.chunk(batch, flops)));
        let featurized =
            stages::stage(chunked, Stage::Featurize, shared, |engine, batch, _| Ok(engine.featurize(batch)));
        let scored = stages::stage(featurized, Stage::Score, shared, Engine::score);
        let with_pixels = stages::stage(scored, Stage::Look, shared, |engine, batch, _| engine.look(batch));
        let (solved, hard) = stages::solve(with_pixels, shared, &gate);
        let parts = write::encode(solved.concat(stages::search(hard, shared)), shared);
        deliver(write::commit(parts, shared), "ledger", &handles.receipts).probe_with(&handles.probe);

        deliver(handles.outbox.to_stream(scope), "messages", &handles.messages);
    });
    handles
}

/// Puts each letter in its clerk's inbox. What it returns has no records, and only a frontier.
fn deliver<'scope, T: Serialize + DeserializeOwned + Send + 'static>(
    letters: Records<'scope, Letter<T>>,
    name: &str,
    inbox: &Inbox<T>,
) -> Records<'scope, ()> {
    let inbox = inbox.clone();
    letters.unary::<Output<()>, _, _, _>(Exchange::new(|letter: &Letter<T>| letter.to_clerk as u64), name, |_, _| {
        move |input, _| {
            input.for_each(|capability, letters| {
                let time = capability.least().copied().unwrap_or_default();
                inbox.borrow_mut().extend(letters.drain(..).map(|letter| (time, letter.from_process, letter.content)));
            });
        }
    })
}
