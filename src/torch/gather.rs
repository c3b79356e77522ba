//! A device's one scoring thread. It gathers whatever batches the workers have waiting, and runs them as one.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crossbeam::channel::{Receiver, Sender, bounded};

use super::device::use_threads;
use super::pixels::{Owl, VisionInput, VisionOutput, see};
use super::scorers::Ensemble;
use super::tensors::take_flops;
use crate::error::{Error, Result, panic_message};
use crate::features::Features;
use crate::inference::Scores;
use crate::model::{Device, Model, Scorer, Scoring};
use crate::text::Convention;

/// Batches that may wait. A worker sends one at a time.
const QUEUE: usize = 64;

/// Items beside their results.
type Answered<A, B> = Vec<(A, B)>;

struct Job<A, B> {
    items: Vec<A>,
    /// With the floating-point operations spent.
    reply: Sender<Result<(Answered<A, B>, u64)>>,
}

enum Request {
    Score(Job<Features, Scores>),
    See(Job<VisionInput, VisionOutput>),
}

/// What the thread runs.
pub(super) struct DeviceNetworks {
    pub scorer: Option<(Arc<Model>, Convention, Scoring)>,
    pub vision: Option<VisionModel>,
}

pub(super) struct VisionModel {
    pub name: String,
    /// What its embeddings must have, if heads have been trained on them.
    pub width: Option<usize>,
    /// Whether a GPU may halve its precision.
    pub half_precision: bool,
    /// libtorch's threads, on a CPU.
    pub threads: usize,
}

/// The thread ends when the last of these is dropped.
#[derive(Clone)]
pub(super) struct Gatherer(Sender<Request>);

fn stopped() -> Error {
    Error::Failed("a bug in entiflow stopped the device's thread".into())
}

impl Gatherer {
    /// Returns once the networks are on the device.
    pub fn start(device: Device, wanted: DeviceNetworks) -> Result<Self> {
        let (requests, queue) = bounded(QUEUE);
        let (ready, loaded) = bounded(1);
        std::thread::spawn(move || {
            let load = || {
                let networks = wanted
                    .scorer
                    .map(|(model, convention, scoring)| Ensemble::load(model, convention, scoring, device))
                    .transpose()?;
                let Some(VisionModel { name, width, half_precision, threads }) = wanted.vision else {
                    return Ok((networks, None));
                };
                let owl = Owl::open(&name, device.open()?, half_precision)?;
                if let Some(width) = width.filter(|&width| width != owl.width()) {
                    return Err(Error::file(
                        name,
                        format!("its embeddings have {} numbers, and the model was trained on {width}", owl.width()),
                    ));
                }
                use_threads(if device == Device::Cpu { threads } else { 1 });
                Ok((networks, Some(owl)))
            };
            match catch_unwind(AssertUnwindSafe(load)).unwrap_or_else(|panic| Err(failure(&panic_message(&*panic)))) {
                Ok((networks, owl)) => {
                    ready.send(Ok(())).map(|()| serve(&queue, device, networks.as_ref(), owl.as_ref()))
                }
                Err(error) => ready.send(Err(error)),
            }
        });
        loaded.recv().map_err(|_| stopped())?.map(|()| Self(requests))
    }

    pub fn see(&self, views: Vec<VisionInput>) -> Result<Vec<(VisionInput, VisionOutput)>> {
        self.ask(views, Request::See, &mut 0)
    }

    fn ask<A, B>(&self, items: Vec<A>, request: fn(Job<A, B>) -> Request, flops: &mut u64) -> Result<Vec<(A, B)>> {
        let (reply, answer) = bounded(1);
        self.0.send(request(Job { items, reply })).map_err(|_| stopped())?;
        let (results, spent) = answer.recv().map_err(|_| stopped())??;
        *flops += spent;
        Ok(results)
    }
}

impl Scorer for Gatherer {
    fn score(&self, scenes: Vec<Features>, flops: &mut u64) -> Result<Vec<(Features, Scores)>> {
        self.ask(scenes, Request::Score, flops)
    }
}

fn serve(queue: &Receiver<Request>, device: Device, networks: Option<&Ensemble>, owl: Option<&Owl>) {
    let _no_gradients = tch::no_grad_guard();
    let mut most_scenes = 4096;
    let mut most_pictures = if device == Device::Cpu { 2 } else { 128 };
    while let Ok(first) = queue.recv() {
        let mut to_score = Vec::new();
        let mut to_see = Vec::new();
        for request in [first].into_iter().chain(queue.try_iter().take(QUEUE)) {
            match request {
                Request::Score(job) => to_score.push(job),
                Request::See(job) => to_see.push(job),
            }
        }
        if let Some(networks) = networks {
            run_together(to_score, &mut most_scenes, |scenes| networks.score(scenes));
        }
        if let Some(owl) = owl {
            run_together(to_see, &mut most_pictures, |views| see(owl, views));
        }
    }
}

fn failure(message: &str) -> Error {
    Error::Failed(format!("the device failed: {}", message.split("\\n").next().unwrap_or_default()))
}

/// Runs the jobs' items `most` at a time, and answers each job as soon as it is whole. Out of memory, it halves `most`.
fn run_together<A, B>(jobs: Vec<Job<A, B>>, most: &mut usize, run: impl Fn(&[&A]) -> Vec<B>) {
    let mut jobs = std::collections::VecDeque::from(jobs);
    let mut results = Vec::new();
    while let Some(job) = jobs.front() {
        if results.len() >= job.items.len() {
            let Some(Job { items, reply }) = jobs.pop_front() else { return };
            let own = results.drain(..items.len());
            drop(reply.send(Ok((items.into_iter().zip(own).collect(), take_flops()))));
            continue;
        }
        let batch: Vec<&A> = jobs.iter().flat_map(|job| &job.items).skip(results.len()).take(*most).collect();
        // tch panics on every failure of libtorch's.
        match catch_unwind(AssertUnwindSafe(|| run(&batch))).map_err(|panic| panic_message(&*panic)) {
            Ok(more) => results.extend(more),
            Err(message)
                if batch.len() > 1
                    && ["out of memory", "allocate memory", "ALLOC_FAILED"]
                        .iter()
                        .any(|sign| message.contains(sign)) =>
            {
                *most = batch.len() / 2;
            }
            Err(message) => return jobs.into_iter().for_each(|job| drop(job.reply.send(Err(failure(&message))))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Doubles three workers' numbers on a device with room for so many, and returns the answers and the batches' sizes.
    fn double(room: usize) -> (Vec<Result<Answered<u32, u32>>>, Vec<usize>) {
        let (jobs, answers): (Vec<_>, Vec<_>) = [0..5, 5..5, 5..12]
            .map(|numbers| {
                let (reply, answer) = bounded(1);
                (Job { items: numbers.collect(), reply }, answer)
            })
            .into_iter()
            .unzip();
        let sizes = std::cell::RefCell::new(Vec::new());
        run_together(jobs, &mut 64, |batch| {
            sizes.borrow_mut().push(batch.len());
            assert!(batch.len() <= room, "CUDA out of memory. Tried to allocate 2.00 GiB");
            batch.iter().map(|&number| 2 * number).collect()
        });
        (answers.iter().map(|answer| answer.try_recv().unwrap().map(|(results, _)| results)).collect(), sizes.take())
    }

    #[test]
    fn batches_are_gathered_and_halved_until_they_fit() {
        for (room, expected) in [(100, &[12][..]), (4, &[12, 6, 3, 3, 3, 3])] {
            let (answers, sizes) = double(room);
            assert_eq!(sizes, expected);
            let answers: Vec<_> = answers.into_iter().map(Result::unwrap).collect();
            assert_eq!(answers, [0..5, 5..5, 5..12].map(|numbers| numbers.map(|n| (n, 2 * n)).collect::<Vec<_>>()));
        }
    }

    #[test]
    fn a_device_with_no_room_at_all_fails_every_worker() {
        let (answers, sizes) = double(0);
        assert_eq!(sizes, [12, 6, 3, 1]);
        assert!(
            answers
                .iter()
                .all(|answer| answer.as_ref().is_err_and(|error| error.to_string().contains("out of memory")))
        );
    }
}
