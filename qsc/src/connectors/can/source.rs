//! A source: the frames of one message, from an interface or from a log.

use qsc_formats::TimeUnit;
use qsc_formats::can::{Filter, Frame};

use super::bus::{self, Traffic};
use super::columns::{self, Selection};
use super::dbc::Message;
use super::decode::{self, hex};
use super::lookup::{self, Addressing};
use crate::connectors::prelude::*;
use crate::plan::{Cell, TimeColumn};

pub const SYNTAX: SourceSyntax = SourceSyntax {
    keys: &[
        lookup::KEYS,
        &["path", "channel", "mdf", "j1939", "null_outside_range", "exact_times"],
        TIMING_KEYS,
    ],
    column_keys: &[columns::KEYS],
    parse,
};

/// What the kernel takes to keep a frame, and a source's own queue.
const KERNEL_BYTES: f64 = 1024.0;
const QUEUED_BYTES: u64 = 88;
/// The most filters that a socket takes.
const MOST_FILTERS: usize = 512;

#[derive(Debug)]
pub struct CanSource {
    feed: Feed,
    message: Message,
    filter: Filter,
    /// Its bus in a log.
    channel: Option<String>,
    /// The signal and the type of each.
    columns: Vec<(usize, Type)>,
    nulls_outside_range: bool,
    /// On a bus, where a bad frame is skipped unless the plan says.
    stops_at_bad_row: bool,
    /// Whether its log, or one that is put in its place, can be an MDF file.
    reads_mdf: bool,
}

#[derive(Debug)]
enum Feed {
    Log(At<String>),
    /// With the frames that its queue holds.
    Bus(Traffic, u64),
}

/// Whether a path ends as that of an MDF file does, compressed or not.
pub fn is_named_mdf(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    path.rsplit('.')
        .find(|ending| !matches!(*ending, "gz" | "zst"))
        .is_some_and(|ending| matches!(ending, "mdf" | "mf4"))
}

fn channel(value: &Value) -> Result<String> {
    let name = value.as_integer().map(|number| number.to_string()).or(value.as_text().map(Into::into));
    name.filter(|name| bus::is_interface(name)).ok_or_else(|| {
        value
            .expected("a bus as the log calls it")
            .fix("write \"can0\" for candump, or a number from 1 for ASC, BLF and MDF")
    })
}

fn parse(&SourceTable { table, companions, .. }: &SourceTable) -> Result<Reading> {
    let members = table.get("columns").filter(|value| value.is_table()).map(|value| value.table()?.members());
    let members = members.transpose()?.unwrap_or_default();
    let Selection { found, columns } = columns::select(table, &members, companions)?;
    let filter = match table.get("dbc") {
        Some(_) => lookup::filter(&found.database, &found.message, Addressing::parse(table, &found.message)?),
        None => {
            table.refuse(&["j1939", "source_address", "null_outside_range"], "a source without a `dbc`")?;
            Filter::ALL
        }
    };
    let (feed, time_base, has_times) = match table.located("path", Value::path)? {
        Some(path) => {
            table.refuse(
                &["interface", "bitrate", "data_bitrate", "exact_times"],
                "a source on a log, which has a `path`",
            )?;
            (Feed::Log(path), TimeBase::Data, true)
        }
        None => {
            table.require("interface", "\"can0\", or give the `path` of a log")?;
            table.refuse(
                &["disorder", "offset"],
                "a source on an interface, whose frames the kernel stamps",
            )?;
            let rate = table.optional("rate", Value::rate)?.or(found.message.cycle.map(Rate::per));
            let queue = table.optional("queue", Value::positive_span)?.unwrap_or(QUEUE);
            let frames =
                rate.map_or(0.0, |rate| 2.0 * rate.hertz() * queue.seconds()).clamp(1024.0, 1e6) as u64;
            let is_exact = table.optional("exact_times", Value::flag)?.unwrap_or(false);
            (Feed::Bus(Traffic::parse(table, &found, filter)?, frames), TimeBase::Link(Span::ZERO), is_exact)
        }
    };
    let (message, channel) = (found.message, table.optional("channel", channel)?);
    let nulls_outside_range = table.optional("null_outside_range", Value::flag)?.unwrap_or(false);
    let place = if let Feed::Log(path) = &feed { path.value.clone() } else { String::new() };
    let reads_mdf = table.optional("mdf", Value::flag)?.unwrap_or_else(|| is_named_mdf(&place));
    let selected = format!("{:x}/{:x} {nulls_outside_range}", filter.id, filter.mask);
    let state_key = key_list(["can".into(), selected, channel.clone().unwrap_or_default(), place]);
    let origin = |&(_, signal): &(_, usize)| Origin::Device(decode::key(&message, &message.signals[signal]));
    let origins = columns.iter().map(origin).collect();
    let columns = columns.iter().map(|(column, signal)| (*signal, column.ty)).collect();
    let stops_at_bad_row = table.get("on_bad_row").and_then(Value::as_text) == Some("stop");
    Ok(Reading {
        connector: Arc::new(CanSource {
            feed,
            message,
            filter,
            channel,
            columns,
            nulls_outside_range,
            stops_at_bad_row,
            reads_mdf,
        }),
        traits: SourceTraits { time_base, rate_setter: RateSetter::Sender, state_key },
        time: has_times.then(|| TimeColumn { cell: Cell::Header("time".into()), unit: TimeUnit::Seconds }),
        origins,
    })
}

fn filter_code(filter: Filter) -> TokenStream {
    let [id, mask] = [filter.id, filter.mask].map(|bits| hex(bits & Frame::ID_BITS));
    match filter {
        Filter::ALL => quote!(qsc_formats::can::Filter::ALL),
        _ if filter.id & Frame::EXTENDED == 0 => quote!(qsc_formats::can::Filter::standard(#id)),
        _ => quote!(qsc_formats::can::Filter::extended(#id, #mask)),
    }
}

impl CanSource {
    pub fn traffic(&self) -> Option<&Traffic> {
        if let Feed::Bus(traffic, _) = &self.feed { Some(traffic) } else { None }
    }

    /// Adds the type that decodes its frames, and returns the path.
    fn emit_message(&self, wiring: &mut Wiring) -> TokenStream {
        let (message, name) = (&self.message, wiring.names.type_of(wiring.id, "Signals"));
        let called = match self.filter {
            Filter::ALL => message.name.clone(),
            _ => format!("`{}` ({})", message.name, message.spelled_id()),
        };
        let about = doc(format!("What `{}` takes of {called}.", wiring.node().name));
        let channel = self.channel.iter().map(|name| proc_macro2::Literal::byte_string(name.as_bytes()));
        let (filter, body) =
            (filter_code(self.filter), decode::body(message, &self.columns, self.nulls_outside_range));
        wiring.connections.items.push(quote!(#about pub struct #name;));
        wiring.connections.items.push(quote! {
            impl qsc_formats::can::Message for #name {
                const NAME: &str = #called;
                const FILTER: qsc_formats::can::Filter = #filter;
                #(const CHANNEL: Option<qsc_formats::can::Channel> = Some(qsc_formats::can::Channel::named(#channel));)*
                #[inline]
                fn decode(frame: &qsc_formats::can::Frame, row: &mut impl qsc_formats::Decode) -> u8 { #body }
            }
        });
        quote!(connectors::#name)
    }

    /// The name of the static of its interface, which the first of the sources on that adds.
    fn emit_bus(wiring: &mut Wiring, interface: &str) -> proc_macro2::Ident {
        let (query, circuit) = (wiring.query, wiring.circuit);
        let sharing = circuit.steps.iter().enumerate().filter_map(|(id, step)| {
            let (source, connector) = (step.source(query)?, step.connector(query)?.get::<Self>()?);
            let frames = rows_of(source, step).within(source.queue);
            (connector.traffic()?.interface.value == interface).then_some((id, connector.filter, frames))
        });
        let sharing: Vec<_> = sharing.collect();
        let name = wiring.names.global(sharing[0].0, "bus");
        if sharing[0].0 == wiring.id {
            let mut filters: Vec<Filter> = Vec::new();
            for &(_, filter, _) in &sharing {
                filters.extend((!filters.contains(&filter)).then_some(filter));
            }
            let filters = if filters.len() > MOST_FILTERS { vec![Filter::ALL] } else { filters };
            let frames: f64 = sharing.iter().map(|&(.., frames)| frames).sum();
            let (filters, bytes) = (
                filters.into_iter().map(filter_code),
                number((frames * KERNEL_BYTES).clamp(1e6, 64e6) as u64),
            );
            let about = doc(format!(
                "The socket of the sources on {interface}. Its buffer lets reading stall for their `queue`."
            ));
            let item = quote!(#about pub static #name: can::Bus = can::Bus::new(#interface, &[#(#filters),*], #bytes););
            wiring.connections.items.push(item);
        }
        name
    }
}

impl Connector for CanSource {
    fn timing(&self, _: &Node) -> IoTiming {
        IoTiming::NO_CALLS
    }

    /// A container of a BLF file is unpacked as a whole, and so is a block of an MDF file.
    fn needs(&self) -> Needs {
        let (mut needs, mut more) = match &self.feed {
            Feed::Log(path) => {
                (Needs { features: vec!["files", "can"], ..Needs::file("files", path) }, Bytes(512 << 10))
            }
            Feed::Bus(_, frames) => {
                (Needs::io_thread("can", vec![Access::Can]), Bytes(QUEUED_BYTES).times(*frames))
            }
        };
        if self.reads_mdf {
            needs.features.push("mdf");
            more = more + if let Feed::Log(_) = self.feed { Bytes(32 << 20) } else { Bytes(0) };
        }
        Needs { memory: needs.memory + more, ..needs }
    }

    fn emit(&self, wiring: &mut Wiring) -> TokenStream {
        let (message, about) = (self.emit_message(wiring), format!("What `{}` reads.", wiring.node().name));
        let (settings, read) = match &self.feed {
            Feed::Log(At { value: path, .. }) => {
                let settings =
                    wiring.settings(&about, quote!(files::Source), quote!(files::Source { path: #path }));
                (settings, quote!(qsc_formats::can::LogFile<#message>))
            }
            Feed::Bus(traffic, frames) => {
                let (bus, frames) = (Self::emit_bus(wiring, &traffic.interface.value), number(*frames));
                let (needs_fd, clock) = (self.message.length > 8, optional(wiring.device_clock()));
                let stops = self.stops_at_bad_row;
                let fields = quote!(bus: &#bus, needs_fd: #needs_fd, queue: #frames, stops_at_bad_row: #stops, clock: #clock);
                (wiring.settings(&about, quote!(can::Source), quote!(can::Source { #fields })), message)
            }
        };
        let arguments = wiring.arguments();
        quote!(#settings.open::<#read, _>(#arguments)?)
    }
}
