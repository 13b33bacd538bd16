//! A `spectrum` over turns, whose frequencies are orders.

use super::{Spectrum, TAPERS, Taper, entries_of, needs_even_samples};
use crate::operators::prelude::*;
use crate::operators::turns::{self, Gathered, OverTurns};
use crate::plan::table::name_of;

/// The bins reach this order unless `up_to` says otherwise.
const USUAL_ORDER: f64 = 50.0;
/// Unless `min` says otherwise, a turn has at least so many samples. That bounds how often a transform is due.
const FEWEST_SAMPLES: u64 = 16;
/// So many equal angles for each bin keep aliases below −84 dB.
const ANGLES_PER_BIN: u64 = 6;
const MOST_BINS: u64 = 1 << 19;

#[derive(Debug)]
pub struct Declared {
    entries: Vec<Entry>,
    window: turns::Declared,
    taper: Taper,
    up_to: Option<At<f64>>,
}

impl Taper {
    /// The bins on either side that a sine on a bin shows in.
    fn reach(self) -> u64 {
        match self {
            Self::Rectangular => 0,
            Self::Hann | Self::Hamming => 1,
            Self::Blackman => 2,
            Self::FlatTop => 4,
        }
    }
}

pub fn parse(entries: Vec<Entry>, window: &Value, table: &Table) -> Result<Declared> {
    let window = turns::parse(window, table)?;
    let taper = match table.located("taper", |value| value.choice(&TAPERS))? {
        Some(At { value: taper, at }) if taper.reach() >= window.turns => {
            let (name, least) = (name_of(&TAPERS, taper), taper.reach() + 1);
            return Err(error!(
                &at,
                "with fewer than {least} turns, `{name}` shows each order in its neighbours"
            )
            .fix("remove it, or give the window more turns"));
        }
        Some(taper) => taper.value,
        None if window.turns == 1 => Taper::Rectangular,
        None => Taper::Hann,
    };
    let order = |value: &Value| {
        let order = value.real().ok().filter(|&order| order > 0.0);
        order.ok_or_else(|| value.expected("an order, in a window of turns").fix("write up_to = 50"))
    };
    Ok(Declared { entries, window, taper, up_to: table.located("up_to", order)? })
}

impl Declared {
    /// The highest order that `entries` read.
    fn highest(&self, entries: &[Expr], has_bins: bool, typing: &Typing) -> Result<f64> {
        let last_edge = |part: &Expr| match &part.kind {
            Kind::Spectral(name, _, edges) if !expr::is_of_bin(name) => edges.last().map(expr::constant),
            _ => None,
        };
        let edges: Vec<Option<f64>> = entries.iter().flat_map(Expr::walk).filter_map(last_edge).collect();
        let read = edges.iter().flatten().fold(0.0, |highest, &edge| edge.max(highest));
        match &self.up_to {
            Some(up_to) if up_to.value < read => {
                Err(error!(&up_to.at, "an entry reads orders up to {read}").fix("remove it, or raise it"))
            }
            Some(up_to) => Ok(up_to.value),
            None if edges.contains(&None) => Err(typing
                .error("an order here is no constant, so the size of the transform is not known")
                .fix("give the highest that it can be, as with up_to = 50")),
            None => Ok(if has_bins { USUAL_ORDER } else { read }),
        }
    }
}

impl Declaration for Declared {
    fn throughput(&self) -> Throughput {
        self.window.throughput()
    }

    fn typed(&self, typing: &mut Typing) -> Result<Typed> {
        needs_even_samples(typing)?;
        let turns = self.window.bound(typing, FEWEST_SAMPLES)?;
        let (entries, schema, has_bins) = entries_of(&self.entries, typing)?;
        let highest = self.highest(&entries, has_bins, typing)?;
        let bins = ((highest * turns.turns as f64 + 1e-6) as u64).saturating_add(1);
        if bins > MOST_BINS {
            return Err(error!(
                &self.window.at,
                "up to order {highest}, this has more than {MOST_BINS} bins"
            )
            .fix("give it fewer turns, or read lower orders"));
        }
        let size = (ANGLES_PER_BIN * (bins + Taper::FlatTop.reach())).next_power_of_two();
        let spectrum = Spectrum {
            signals: std::mem::take(&mut typing.binder.signals).items,
            entries,
            size,
            segments: None,
            window: turns.longest,
            every: turns.longest,
            taper: self.taper,
            bins: has_bins.then_some(bins),
            is_behind_windows: false,
        };
        OverTurns { turns, gathered: Gathered::Orders(spectrum, bins) }.typed(typing, schema)
    }
}
