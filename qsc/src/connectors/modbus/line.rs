//! What no single source or sink shows: that each output has one writer, and that a serial line carries all requests.

use std::collections::{BTreeMap, HashMap};

use qsc_formats::modbus::{Exchange, RTU_OVERHEAD, Table as Registers, silence};

use super::keys::MAX_HOLE;
use super::requests::Request;
use super::{ModbusSink, ModbusSource, Unit};
use crate::connectors::prelude::*;
use crate::connectors::wire::{self, Endpoint, Port, rate_below};
use crate::diagnostic::{Diagnostic, Place, list};
use crate::plan::DataRate;
use crate::plan::table::name_of;
use crate::units::significant;

/// The requests of a source or sink on a line.
#[derive(Clone)]
struct Job<'a> {
    id: NodeId,
    node: &'a Node,
    unit: &'a Unit,
    port: &'a Port,
    rate: Rate,
    /// Where the plan gives that, if it does.
    rate_at: Option<&'a Place>,
    /// Of each request, with its answer: if the unit refuses all that it may refuse, and if it does not.
    bytes: Vec<usize>,
    merged: Vec<usize>,
}

fn bytes(request: &[u8]) -> usize {
    request.len() + Exchange { unit: 0, transaction: None, request }.answer_length() + 2 * RTU_OVERHEAD
}

impl<'a> Job<'a> {
    fn of(id: NodeId, node: &'a Node) -> Option<Self> {
        let connector = node.connector()?;
        if let Some(ModbusSource { unit, reads, .. }) = connector.get() {
            let bytes = |read: &Request| bytes(&read.table.read(read.first, read.count));
            let split =
                reads.iter().flat_map(|(read, parts)| parts.iter().chain(parts.is_empty().then_some(read)));
            let rate_at = node.as_source()?.rate.as_ref().map(|rate| &rate.at);
            return Some(Self {
                id,
                node,
                unit,
                port: unit.endpoint.port()?,
                rate: node.rate,
                rate_at,
                bytes: split.map(bytes).collect(),
                merged: reads.iter().map(|(read, _)| bytes(read)).collect(),
            });
        }
        let sink @ ModbusSink { unit, pacing, .. } = connector.get()?;
        let bytes = sink.layout(node).ok()?.writes.into_iter().map(|write| {
            let (data, mut request) = (vec![0; write.table.bytes(write.count)], Vec::new());
            write.table.write((write.first, write.count), sink.is_single(&write), &data, &mut request);
            bytes(&request)
        });
        let (bytes, rate_at) = (Vec::from_iter(bytes), pacing.0.as_ref().map(|rate| &rate.at));
        Some(Self {
            id,
            node,
            unit,
            port: unit.endpoint.port()?,
            rate: pacing.rate(node),
            rate_at,
            merged: bytes.clone(),
            bytes,
        })
    }

    /// The seconds of a request at `baud`: both frames, the unit's time between them, and the silence after them.
    fn request_seconds(&self, bytes: usize, baud: u64) -> f64 {
        let byte = self.port.byte_seconds(baud);
        let silence = silence(qsc_core::Span((byte * 1e9) as i64)).seconds();
        bytes as f64 * byte + silence + silence.max(self.unit.response_time.seconds())
    }

    /// Of all its requests. No hole that may be refused takes longer than the further request around it.
    fn seconds(&self, baud: u64) -> f64 {
        self.bytes.iter().map(|&bytes| self.request_seconds(bytes, baud)).sum()
    }

    fn longest_request(&self, baud: u64) -> f64 {
        self.request_seconds(self.merged.iter().copied().max().unwrap_or(0), baud)
    }

    fn share(&self, baud: u64) -> f64 {
        self.seconds(baud) * self.rate.hertz()
    }
}

/// Whether each job ends within its period, if they have these rates. The runtime takes the request with the earliest
/// deadline, and interrupts none. So within any period, all that is at least as fast has to fit beside the longest
/// request that is slower.
fn fits(jobs: &[Job], baud: u64, hertz: impl Fn(&Job) -> f64) -> bool {
    jobs.iter().all(|job| {
        let (faster, slower): (Vec<_>, Vec<_>) = jobs.iter().partition(|other| hertz(other) >= hertz(job));
        let share: f64 = faster.into_iter().map(|other| other.seconds(baud) * hertz(other)).sum();
        share + slower.into_iter().map(|other| other.longest_request(baud)).fold(0.0, f64::max) * hertz(job)
            <= 1.0
    })
}

/// Why the line of `jobs` cannot carry them, if it cannot.
fn refusal(jobs: &[Job]) -> Option<(NodeId, Refusal)> {
    let (port, baud, asked) = (jobs[0].port, jobs[0].port.baud.value, |job: &Job| job.rate.hertz());
    if fits(jobs, baud, asked) {
        return None;
    }
    let total: f64 = jobs.iter().map(|job| job.share(baud)).sum();
    // Where the shares would fit, it is the fastest that cannot wait for a long request.
    let weight = |job: &Job| if total > 1.0 { job.share(baud) } else { job.rate.hertz() };
    let worst = jobs.iter().rev().max_by(|one, other| weight(one).total_cmp(&weight(other)))?;
    let mut rates = (1..=400).map(|step| worst.rate.hertz() * 0.97_f64.powi(step));
    let fits_at = |rate: f64| fits(jobs, baud, |job| if job.id == worst.id { rate } else { asked(job) });
    let possible = rates.find(|&rate| fits_at(rate));
    let (name, device) = (&worst.node.name, &port.device.value);
    let verb = if worst.node.as_sink().is_some() { "writes" } else { "is polled" };
    let message = format!("`{name}` {verb} at {}, which {device} cannot carry at {baud} baud", worst.rate);
    let mut error = Diagnostic::error(worst.rate_at.unwrap_or(&worst.node.at), message);
    for job in jobs.iter().take(8) {
        let (time, percent) =
            (Span::of_seconds(job.seconds(baud)).round_up(3), significant(100.0 * job.share(baud), 3));
        let requests = if let [_] = job.bytes[..] {
            "1 request".into()
        } else {
            format!("{} requests", job.bytes.len())
        };
        error = error.note(format!(
            "`{}` takes {time} for {requests}, which is {percent} % of the line",
            job.node.name
        ));
    }
    if total <= 1.0 {
        error = error
            .note("a request is never interrupted, so the longest has to fit into the shortest period too");
    } else if jobs.len() > 1 {
        error = error.note(format!("together they take {} %", significant(100.0 * total, 3)));
    }
    let merged: Vec<_> = jobs.iter().map(|job| Job { bytes: job.merged.clone(), ..job.clone() }).collect();
    let holed = jobs.iter().filter(|job| job.bytes != job.merged).map(|job| job.node.name.as_str());
    if let holed @ [_, ..] = &holed.collect::<Vec<_>>()[..] {
        error = error
            .note("a unit may refuse to read across a hole, so each run of registers counts as a request");
        if fits(&merged, baud, asked) {
            let sources = list(holed);
            error = error
                .fix(format!("if the unit's manual allows such reads, give {sources} max_hole = {MAX_HOLE}"));
        }
    }
    // The search for offers finds the rates of sources.
    if let Some(rate) = possible.map(rate_below).filter(|_| worst.node.as_sink().is_some()) {
        error = error.fix(format!("give the sink rate = \"{rate}\", so that it writes the latest row"));
    }
    let diagnostic = port.faster(|baud| fits(jobs, baud, asked)).into_iter().fold(error, Diagnostic::fix);
    Some((worst.id, Refusal { diagnostic, figures: (worst.rate.hertz(), possible) }))
}

/// Two writers of one register would undo each other's values, and the safe ones.
fn check_writers(query: &Query) -> Result<()> {
    let mut writers = HashMap::new();
    for (_, node) in query.used() {
        let Some(sink) = node.connector().and_then(|connector| connector.get::<ModbusSink>()) else {
            continue;
        };
        let place = match &sink.unit.endpoint {
            Endpoint::Port(port) => port.device.value.as_str(),
            Endpoint::Server(address, _) => address.trim_end_matches(":502"),
        };
        let layout = sink.layout(node)?;
        for (output, location) in layout.outputs.into_iter().zip(layout.locations) {
            for number in u32::from(location.first)..location.end() {
                let key = (place, sink.unit.id, location.table as u8, number);
                if let Some((other, column)) = writers.insert(key, (&node.name, &output.column.value)) {
                    let table = name_of(&Registers::NAMES, location.table);
                    return Err(error!(
                        output.wired.at(),
                        "`{other}` writes `{column}` to {table} {number} already"
                    )
                    .fix("give each output registers of its own; a value of 32 bits takes two"));
                }
            }
        }
    }
    Ok(())
}

pub fn check(query: &mut Query, _: DataRate) -> Result<()> {
    check_writers(query)?;
    let mut lines = BTreeMap::<&str, Vec<Job>>::new();
    for job in query.used().filter_map(|(id, node)| Job::of(id, node)) {
        let line = lines.entry(&job.port.device.value).or_default();
        line.first().map_or(Ok(()), |first| job.port.check_alike(first.port, &first.node.name))?;
        line.push(job);
    }
    for (node, port) in query.used().filter_map(|(_, node)| Some((node, wire::port_of(node)?))) {
        if let Some(jobs) = lines.get(port.device.value.as_str()) {
            let (name, other) = (&node.name, &jobs[0].node.name);
            return Err(error!(
                &port.device.at,
                "`{other}` speaks Modbus on this port, so `{name}` cannot use it"
            )
            .fix("give it a port of its own"));
        }
    }
    let refusals: Vec<_> = lines.values().filter_map(|jobs| refusal(jobs)).collect();
    query.refusals.extend(refusals);
    Ok(())
}
