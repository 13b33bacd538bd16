//! Merges what all sources ask of one subdevice into one scan (section 10.3.3).

use std::sync::Arc;

use qsc_comedi::abi::Kind;
use qsc_comedi::{LONGEST_SETTLING, Reference, Trigger};

use super::board::{Scanning, Subdevice, Timers};
use super::keys::{Device, Inputs};
use super::timing::{Request, Stream};
use super::{Channel, channel, subdevice};
use crate::connectors::board::Scanned;
use crate::diagnostic::{At, Diagnostic, Result, error};
use crate::ir::{Refusal, Source, key_list};
use crate::operators::source::{self, Share, SharedScan, Tap, Wanted};
use crate::plan::Type;
use crate::sort::Sort;
use crate::units::{Rate, Span, significant};

/// What a multiplexer gets to settle, unless its board or the plan gives it more.
const SETTLING: Span = Span::micros(10);

#[derive(Clone, Debug)]
pub struct Scan {
    pub device: Device,
    /// Its entries, in order.
    pub channels: Vec<Channel>,
    /// `None` if it is read synchronously.
    pub stream: Option<Stream>,
    /// How long a synchronous read lets an analog input settle.
    pub settling: Span,
}

/// A source on a board.
struct Member<'a> {
    /// Its place in the outline.
    entry: usize,
    source: &'a Source,
    inputs: &'a Inputs,
    is_used: bool,
    subdevice: Option<&'a Subdevice>,
    /// `None` if it is read synchronously.
    scanning: Option<&'a Scanning>,
    /// One for each column.
    channels: Vec<Channel>,
    rate: Rate,
    needed: Option<Rate>,
}

impl<'a> Member<'a> {
    fn new(
        &Wanted { entry, source, needed, is_used }: &Wanted<'a>,
        inputs: &'a Inputs,
        refusals: &mut Vec<Refusal>,
    ) -> Result<Self> {
        let is_digital = source.columns[0].ty == Type::Bool;
        if let Some(other) = source.columns.iter().find(|column| (column.ty == Type::Bool) != is_digital) {
            return Err(error!(&other.name.at, "a source cannot have both analog and digital channels")
                .fix("give each kind a source of its granted, and join them"));
        }
        let kinds: &[Kind] =
            if is_digital { &[Kind::DigitalInput, Kind::DigitalIo] } else { &[Kind::AnalogInput] };
        let subdevice = subdevice(&inputs.device, inputs.subdevice.as_ref(), kinds)
            .map_err(|why| refusals.push(why.into()))
            .ok();
        let wired = inputs.terminals.iter().zip(&source.columns);
        let channels = wired
            .map(|(terminal, column)| channel(subdevice, kinds[0], (terminal, &column.name.at), refusals));
        let channels = channels.collect::<Result<_>>()?;
        let scanning = subdevice.and_then(|subdevice| subdevice.scan.as_ref());
        if let Some(asked) = inputs.is_polled.as_ref().filter(|polled| !polled.value && scanning.is_none()) {
            let error = error!(&asked.at, "this subdevice has no timer to scan with");
            refusals.push(error.fix("remove it, and the source is read synchronously").into());
        }
        let scanning = scanning.filter(|_| !inputs.is_polled.as_ref().is_some_and(|polled| polled.value));
        let spans = inputs.convert.iter().filter(|_| is_digital).chain(&inputs.buffer);
        let mut keys = spans.map(|key| &key.at).chain(inputs.drifts.as_ref().map(|key| &key.at));
        if let Some(at) = keys.find(|_| scanning.is_none() && subdevice.is_some()) {
            return Err(
                error!(at, "this does not apply to a source that is read synchronously").fix("remove it")
            );
        }
        let rate = source::rate_of(source, needed)?;
        Ok(Self { entry, source, inputs, is_used, subdevice, scanning, channels, rate, needed })
    }

    /// A board that samples all channels at once has no multiplexer.
    fn settling(&self, refusals: &mut Vec<Refusal>) -> Span {
        let analog = self.subdevice.filter(|subdevice| subdevice.kind.is_analog() && self.scanning.is_none());
        let (Some(subdevice), longest) = (analog, Span(LONGEST_SETTLING.into())) else { return Span::ZERO };
        match (&self.inputs.convert, &subdevice.scan) {
            (Some(At { value, at }), _) if *value > longest => {
                let message =
                    format!("`convert` is {value}, but a synchronous read can wait {longest} at most");
                let diagnostic = Diagnostic::error(at, message).fix("ask for less");
                refusals.push(Refusal { diagnostic, figures: (value.seconds(), Some(longest.seconds())) });
                longest
            }
            (Some(asked), _) => asked.value,
            (None, Some(scan)) if scan.timers == Timers::Scan => Span::ZERO,
            (None, scan) => scan.as_ref().map_or(SETTLING, |scan| scan.conversion.clamp(SETTLING, longest)),
        }
    }

    fn is_beside(&self, other: &Self) -> bool {
        let place = |member: &Self| member.subdevice.map(|subdevice| subdevice.index);
        self.is_used
            && other.is_used
            && self.inputs.device.path == other.inputs.device.path
            && place(self) == place(other)
    }
}

pub fn merge(sources: &[Wanted], warnings: &mut Vec<Diagnostic>) -> Result<Vec<SharedScan>> {
    let mut groups: Vec<(Vec<Member>, Vec<Refusal>)> = Vec::new();
    for wanted @ &Wanted { source, .. } in sources {
        let Some(inputs) = source.connector.get() else { continue };
        let mut refusals = Vec::new();
        let member = Member::new(wanted, inputs, &mut refusals)?;
        let beside = groups.iter_mut().find(|(members, _)| members[0].is_beside(&member));
        match (beside, member.scanning.is_some()) {
            (Some((members, all)), true) if members[0].scanning.is_some() => {
                members.push(member);
                all.append(&mut refusals);
                continue;
            }
            (Some((members, _)), is_scanned) if is_scanned || members[0].scanning.is_some() => {
                let message = format!(
                    "`{}` and `{}` share a subdevice, which cannot be read synchronously while it scans",
                    members[0].source.name.value, source.name.value
                );
                refusals.push(
                    Diagnostic::error(&source.name.at, message)
                        .fix("give both the same `acquisition`")
                        .into(),
                );
            }
            _ => {}
        }
        groups.push((vec![member], refusals));
    }
    Ok(groups.into_iter().map(|(members, refusals)| scan(&members, refusals, warnings)).collect())
}

fn scan(members: &[Member], mut refusals: Vec<Refusal>, warnings: &mut Vec<Diagnostic>) -> SharedScan {
    let mut channels: Vec<Channel> = members.iter().flat_map(|member| &member.channels).copied().collect();
    channels.order_by_key(|channel| (channel.number, channel.range, channel.reference as u32));
    channels.dedup();
    let fastest = members.iter().rev().max_by_key(|member| member.rate).expect("a scan has a source");
    let name = &fastest.source.name;
    let longest = |key: fn(&Inputs) -> &Option<At<Span>>| {
        members.iter().filter_map(|member| key(member.inputs).as_ref()).max_by_key(|key| key.value)
    };
    let request = fastest.scanning.map(|board| {
        refusals.extend(
            check_list(board, &channels).map(|(why, fix)| Diagnostic::error(&name.at, why).fix(fix).into()),
        );
        let convert = longest(|inputs| &inputs.convert);
        Request { board, subdevice: channels[0].subdevice, entries: channels.len() as i64, convert }
    });
    let least =
        members.iter().filter_map(|member| member.needed.filter(|&needed| needed <= member.rate)).max();
    let period = request.as_ref().map(|request| request.period(fastest.rate, least));
    let stream = request.as_ref().zip(period).map(|(request, period)| {
        let at = fastest.source.rate.as_ref().map_or(&name.at, |rate| &rate.at);
        let buffer = longest(|inputs| &inputs.buffer).cloned();
        refusals.extend(buffer.as_ref().and_then(|buffer| request.check_buffer(period, buffer)));
        let slips = !members.iter().any(|member| member.inputs.drifts.as_ref().is_some_and(|key| key.value));
        Stream { buffer, slips, ..request.stream(period, (fastest.rate, at), &mut refusals) }
    });
    let rate = period.map_or(fastest.rate, Rate::per);
    let mut shares = Vec::new();
    for member in members {
        let is_at_full_rate = member.rate >= rate
            || request.as_ref().is_some_and(|request| {
                member.rate == fastest.rate || Some(request.period(member.rate, None)) == period
            });
        let granted = if is_at_full_rate { rate } else { member.rate };
        if let Some(asked) =
            member.source.rate.as_ref().filter(|asked| asked.value != granted && refusals.is_empty())
        {
            let message = format!(
                "the board's clock cannot give {}, so `{}` runs at {granted}, which is {} % {}",
                asked.value,
                member.source.name.value,
                significant(100.0 * (granted.hertz() / asked.value.hertz() - 1.0).abs(), 2),
                if granted < asked.value { "slower" } else { "faster" }
            );
            let fix = format!("to confirm that, write rate = \"1 per {} ns\"", granted.period().0);
            warnings.push(Diagnostic::warning(&asked.at, message).fix(fix));
        }
        let place = |wanted: &Channel| channels.iter().position(|channel| channel == wanted).unwrap_or(0);
        let entries: Vec<usize> = member.channels.iter().map(place).collect();
        // A scan is stamped with its first conversion.
        let convert = stream.as_ref().map_or(Span::ZERO, |stream| stream.convert);
        let skew = convert * entries.iter().copied().max().unwrap_or(0) as i64;
        shares.push(Share { entry: member.entry, rate: granted, tap: Tap::Entries(entries, skew) });
    }
    let scan = Scan {
        device: fastest.inputs.device.clone(),
        settling: fastest.settling(&mut refusals),
        channels,
        stream,
    };
    let scanned = Scanned {
        place: format!("{}:{}", scan.device.path, scan.channels[0].subdevice),
        channels: scan.channels.iter().map(|channel| channel.number.into()).collect(),
        paced: scan.stream.as_ref().map(|stream| (stream.convert, stream.wait)),
        state_key: state_key(&scan),
        one_clock: "wire them to one subdevice, or give one acquisition = \"polled\", which follows the other's clock",
    };
    let Member { entry, source, needed, is_used, .. } = *fastest;
    let node = scanned.node(Arc::new(scan), &Wanted { entry, source, needed, is_used }, rate);
    SharedScan { node, refusals, shares }
}

fn reference(reference: Reference) -> u8 {
    match reference {
        Reference::Ground => 0,
        Reference::Common => 1,
        Reference::Differential => 2,
        Reference::Other => 3,
    }
}

fn state_key(scan: &Scan) -> String {
    let channels = scan.channels.iter().map(|channel| {
        format!(
            "{} {} {} {}",
            channel.subdevice,
            channel.number,
            channel.range.0,
            reference(channel.reference)
        )
    });
    let triggers = scan.stream.iter().flat_map(|stream| [stream.command.scan, stream.command.convert]);
    let periods =
        triggers.map(|trigger| if let Trigger::Timer(period) = trigger { period } else { 0 }.to_string());
    key_list([scan.device.path.clone(), key_list(channels), key_list(periods)])
}

/// What is wrong with a list of channels, and the fix.
fn check_list(board: &Scanning, channels: &[Channel]) -> Option<(String, &'static str)> {
    let pairs = || channels.iter().zip(&channels[1..]);
    let is_pair =
        |channel: &Channel| board.differential_pairs && channel.reference == Reference::Differential;
    if channels.len() > board.entries {
        let why =
            format!("the scan has {} entries, but the board takes {} at most", channels.len(), board.entries);
        Some((why, "a channel takes an entry for each range and reference that it is read with; use fewer"))
    } else if let Some(lengths) = board.lengths.as_ref().filter(|lengths| !lengths.contains(&channels.len()))
    {
        let lengths = lengths.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        let why = format!(
            "the scan has {} entries, but the board takes only these numbers: {lengths}",
            channels.len()
        );
        Some((why, "add columns for further channels, or use fewer"))
    } else if board.from_zero && channels[0].number > 0 {
        let why =
            format!("the scan begins at channel {}, but the board always begins at 0", channels[0].number);
        Some((why, "rewire them, or add columns for the channels before"))
    } else if let Some(odd) = channels.iter().find(|channel| is_pair(channel) && channel.number % 2 == 1) {
        let why = format!(
            "channel {} is differential, but the board pairs each even channel with the next",
            odd.number
        );
        Some((why, "name the even channel of the pair"))
    } else if let Some((a, b)) =
        pairs().find(|(a, b)| board.consecutive && b.number != a.number + 1 + u32::from(is_pair(a)))
    {
        let why = format!(
            "the scan goes from channel {} to {}, but the board scans only consecutive ones",
            a.number, b.number
        );
        Some((why, "rewire them, or add columns for the channels between"))
    } else {
        let (a, b) =
            pairs().find(|(a, b)| board.one_range && (a.range, a.reference) != (b.range, b.reference))?;
        let why = format!(
            "channels {} and {} differ in range or reference, but the board has one for a whole scan",
            a.number, b.number
        );
        Some((why, "give all channels the widest range, and one reference"))
    }
}
