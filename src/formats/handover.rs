//! Passes a reader on from one piece of a stream to the next, whichever threads read them.
//!
//! A compressed file or a row group can only be read from its start. Pieces take their turns in order, which costs
//! nothing, and then wait for each other only if they are of one stream, or if an open stream takes much memory.

use std::any::Any;
use std::sync::{Mutex, PoisonError};

use crossbeam::channel::{Receiver, Sender, bounded};

/// Whatever a source keeps between the pieces of a stream.
pub(super) type Cursor = Option<Box<dyn Any + Send>>;

/// A source, and one of its streams.
pub(super) type Stream = (usize, usize);

#[derive(Default)]
pub(super) struct Handover(Mutex<Option<LastTurn>>);

struct LastTurn {
    stream: Stream,
    piece: usize,
    cursor: Receiver<Cursor>,
}

pub(super) struct Turn {
    /// The turn to wait for, and whether its cursor is of any use.
    earlier: Option<(Receiver<Cursor>, bool)>,
    later: Sender<Cursor>,
}

impl Handover {
    pub fn turn(&self, stream: Stream, piece: usize, is_heavy: bool) -> Turn {
        let (later, cursor) = bounded(1);
        let last = self.0.lock().unwrap_or_else(PoisonError::into_inner).replace(LastTurn { stream, piece, cursor });
        let earlier = last.map(|last| (last.cursor, last.stream == stream && last.piece < piece));
        Turn { earlier: earlier.filter(|&(_, goes_on)| goes_on || is_heavy), later }
    }
}

impl Turn {
    /// `read` gets no cursor if the turn before failed or was dropped, and then starts the stream anew.
    pub fn take<T>(self, read: impl FnOnce(&mut Cursor) -> T) -> T {
        let mut cursor = self.earlier.and_then(|(earlier, goes_on)| earlier.recv().ok()?.filter(|_| goes_on));
        let outcome = read(&mut cursor);
        let _ = self.later.send(cursor);
        outcome
    }
}
