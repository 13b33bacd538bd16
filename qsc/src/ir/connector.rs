//! What a connector has to say about a source, a sink or a scan.
//!
//! Nothing that a bound rests on has a default, so that a forgotten fact is a compile error.

use std::any::Any;
use std::fmt::Debug;

use proc_macro2::TokenStream;
use qsc_formats::series::Codec;

use super::{Linear, Node, Query, Wiring};
use crate::diagnostic::{At, Result};
use crate::units::{Bytes, Span};

/// The settings of one source, sink or scan.
pub trait Connector: Any + Debug + Send + Sync {
    fn timing(&self, node: &Node) -> IoTiming;
    fn needs(&self) -> Needs;
    /// Adds its settings to the generated crate, and returns the expression that opens its step.
    fn emit(&self, wiring: &mut Wiring) -> TokenStream;
    /// `None` for one that needs Linux, as nearly all do. A plan that is built as a library is then refused.
    fn in_library(&self) -> Option<InLibrary> {
        None
    }
}

/// What a source or sink is in a library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InLibrary {
    /// A function that the program calls.
    Port,
    /// It needs nothing outside: a source computes its signals, and a sink discards its rows.
    Computed,
}

/// What a connector says of a source.
#[derive(Clone, Debug)]
pub struct SourceTraits {
    pub time_base: TimeBase,
    pub rate_setter: RateSetter,
    /// What a snapshot knows it by, beside its columns and their spelling. It has to differ from that of
    /// any connector whose reader has another state.
    pub state_key: String,
}

pub trait SinkConnector: Connector {
    /// Refuses a stream that it cannot take, and gives the sink's `node` a beat or gap markers if it needs those.
    /// The node is to be the next of `query`.
    fn check(&self, node: &mut Node, query: &mut Query) -> Result<()>;
    /// Whether its step reads a signal in blocks, as one does that hands its rows to a queue.
    fn takes_blocks(&self) -> bool;
}

/// Which clock a source's timestamps follow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeBase {
    /// None. They are counted at its rate, or read from a column.
    Data,
    /// The host's, as the rows of a pipe arrive.
    Pipe,
    /// The host's, as messages arrive. Or they are the sender's, and arrive within this delay.
    Link(Span),
    /// That of a library's program, which pushes each tuple within this delay.
    Port(Span),
    /// That of a device, which scans at the source's rate.
    Device,
}

/// What decides a source's rate, and so what a rejection may offer to change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RateSetter {
    Plan,
    /// The plan only declares it.
    Sender,
    /// The plan has to repeat it.
    Header,
}

/// What a connector adds to the times of the real-time threads. No calibration makes system calls.
pub struct IoTiming {
    /// The system calls of its step.
    pub cost: Linear,
    /// How long a tuple stays in the device.
    pub wait: Span,
    /// The period and the cost of the device's interrupt.
    pub interrupt: Option<(Span, Span)>,
    pub locking: Option<LockingCalls>,
}

impl IoTiming {
    /// For a step that makes no system call, since it computes its rows or has an I/O thread.
    pub const NO_CALLS: Self = Self { cost: Linear::ZERO, wait: Span::ZERO, interrupt: None, locking: None };
}

/// The calls of a step that take the mutex of a device.
pub struct LockingCalls {
    pub device: String,
    /// How many each tuple takes at most, and how long one of them does.
    pub count: usize,
    pub each: Span,
    /// Whether a call leaves the CPU to others meanwhile, as on USB.
    pub sleeps: bool,
}

/// What the executable needs for a connector, beside its queues.
pub struct Needs {
    /// Features of the runtime. The first is the name of the connector's module there.
    pub features: Vec<&'static str>,
    pub threads: u64,
    pub memory: Bytes,
    pub access: Vec<Access>,
    /// The file or folder that it reads or writes.
    pub path: Option<At<String>>,
}

impl Needs {
    /// For one that works in its step alone.
    pub fn no_thread(feature: &'static str, access: Vec<Access>) -> Self {
        Self { features: vec![feature], threads: 0, memory: Bytes(0), access, path: None }
    }

    /// For one that has an I/O thread, with a buffer.
    pub fn io_thread(feature: &'static str, access: Vec<Access>) -> Self {
        Self { features: vec![feature], threads: 1, memory: Bytes(192 << 10), access, path: None }
    }

    /// A compressed file needs its window, which for Zstandard has 8 MiB at the highest usual level.
    pub fn file(feature: &'static str, path: &At<String>) -> Self {
        let window = Bytes(match Codec::by_extension(path.value.as_ref()) {
            Some(Codec::Gzip) => 128 << 10,
            Some(Codec::Zstd) => 9 << 20,
            None => 0,
        });
        let needs = Self::io_thread(feature, Vec::new());
        Self { path: Some(path.clone()), memory: needs.memory + window, ..needs }
    }
}

/// What the systemd unit has to grant.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Network,
    /// A port below 1024.
    LowPort,
    /// Sockets of CAN.
    Can,
    /// Variables with credentials.
    Environment,
    Folder(String),
    /// Its class in `/proc/devices` stands in where the path is not plain.
    Device {
        path: String,
        class: &'static str,
    },
    /// All devices of a class, which may be plugged in later. The kernel module has to be loaded to know them.
    Driver {
        class: &'static str,
        module: &'static str,
    },
    Group(&'static str),
}
