//! Opens a card, takes it over from the executable before, and opens it again when it has gone.

use std::fs::File;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use qsc_core::ops::Outcome;
use qsc_core::{Span, State, Tape, Time, pass};
use qsc_drivers::alsa::{Direction, Name, Pcm, Request, Setup, Stream};

use super::card::{Card, Health};
use crate::board::SILENCE;
use crate::console::{Failure, log};
use crate::run::{Descriptor, OnRollback, Run, writer_record};
use crate::stats::SinkStats;
use crate::sys;
use crate::task::{Flush, SinkWriter};

/// Between the attempts to open it again.
const RETRY: Span = Span(250_000_000);
/// So many outages are told as they come.
const TOLD: u64 = 20;

struct Keeper {
    /// As the plan spells it.
    device: String,
    /// With the name of the card that was opened, so that no other is taken for it that gets its number.
    name: Name,
    direction: Direction,
    /// Its descriptor keeps its number. While the card is away, it is a file in memory.
    pcm: Pcm,
    health: &'static Health,
    setup: Setup,
    /// The stream that has that setup. It is 0 once it is closed.
    started: i64,
    retry_at: Time,
}

impl State for Keeper {
    fn pass(&mut self, tape: &mut Tape) {
        let Setup { rate, channels, format, period, buffer } = &mut self.setup;
        pass!(tape, self.name.card, *rate, *channels, *format, *period, *buffer, self.started);
        self.health.outages.pass(tape);
    }
}

impl Keeper {
    fn connect(&mut self) -> Result<Pcm, String> {
        let card = self.name.find()?;
        Pcm::open(&card, &self.name, self.direction).inspect(|_| self.name.card = card.name)
    }

    /// Makes `pcm` its own, with a new stream.
    fn start(&mut self, pcm: &Pcm) -> Result<(), String> {
        let started = pcm.start(&self.setup).and_then(|()| pcm.position());
        let started =
            started.and_then(|position| sys::replace(&self.pcm.0, &pcm.0).map(|()| position.started));
        self.started = started.map_err(|error| format!("it does not start: {error}; `dmesg` may say why"))?;
        Ok(())
    }

    /// Goes on with the `inherited` device, and with its stream if that meets `request`.
    fn open(&mut self, inherited: Option<File>, request: &Request) -> Result<(), String> {
        let is_open = self.started != 0;
        let inherited = inherited.filter(|_| is_open).map(|file| Pcm(file.into()));
        let position = inherited.as_ref().map(Pcm::position);
        // A replacement that was refused may have left another stream.
        let is_another = matches!(position, Some(Ok(position)) if position.started != self.started);
        if self.setup.meets(request) && !is_another {
            // The step finds out if it has stopped.
            self.health.is_up.store(inherited.is_some(), Release);
            self.started *= i64::from(inherited.is_some());
            return inherited
                .map_or(Ok(()), |pcm| sys::replace(&self.pcm.0, &pcm.0).map_err(|error| error.to_string()));
        }
        let pcm = inherited.map_or_else(|| self.connect(), Ok)?;
        self.setup = pcm.negotiate(request)?;
        pcm.reset();
        self.start(&pcm)?;
        // The run must not begin before the card does.
        let deadline = sys::now() + SILENCE;
        while pcm.position().is_ok_and(|position| position.card == 0) {
            if sys::now() > deadline {
                return Err(
                    "it is started, but its clock does not run; check its clock source, and `dmesg`".into()
                );
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        self.health.is_up.store(true, Release);
        Ok(())
    }

    fn tell(&self, kind: &str, what: &str) {
        if self.health.outages.count() <= TOLD {
            log(&format!("{kind}: {}: {what}", self.device));
        }
    }

    /// A card that stays open cannot be plugged in again under its name.
    fn close(&mut self) {
        let _ = sys::memory_file().and_then(|nothing| sys::replace(&self.pcm.0, &nothing));
        let why = match self.health.fault.get().and_then(|error| error.raw_os_error()) {
            Some(libc::ETIMEDOUT) => "its clock has stopped",
            Some(libc::EPIPE) => "its stream has stopped",
            _ => "it has gone",
        };
        self.tell("warning", &format!("{why}; the run goes on, and waits for it"));
        self.started = 0;
    }
}

impl SinkWriter for Keeper {
    fn write(&mut self, flush: Flush) -> Outcome {
        // The pause of a hand-over waits for no card.
        if flush == Flush::Always && !self.health.is_up.load(Acquire) {
            if self.started != 0 {
                self.close();
            } else if sys::now() >= self.retry_at {
                match self.connect().and_then(|pcm| self.start(&pcm)) {
                    Ok(()) => {
                        self.health.is_up.store(true, Release);
                        self.tell("note", "it is back");
                    }
                    Err(why) => self.health.last_error.set(why),
                }
                self.retry_at = sys::now() + RETRY;
            }
        }
        Outcome::default()
    }
}

/// Starts `device` as `request` says, for `whom`. A panic of its thread is noted in `stats`.
#[cold]
pub fn open(
    run: &mut Run,
    (device, direction, whom): (&str, Direction, &str),
    request: &Request,
    (health, stats): (&'static Health, &'static SinkStats),
) -> Result<Card<Pcm>, Failure> {
    let device = run.shared.plan.spell(device);
    let unnamed =
        || Failure::Usage(format!("`{device}` names no sound card for {whom}; write one such as hw:1,0"));
    let name = Name::parse(&device).ok_or_else(unnamed)?;
    let item = format!("alsa {direction:?} {name}");
    let (pcm, setup) = (Pcm(sys::memory_file()?.into()), Setup::default());
    let mut keeper =
        Keeper { device, name, direction, pcm: pcm.clone(), health, setup, started: 0, retry_at: Time::MIN };
    run.load((&writer_record(&item), whom), &mut |tape| keeper.pass(tape));
    let opened = keeper.open(run.inherited(&item)?, request);
    opened.map_err(|why| Failure::Io(format!("cannot open {} for {whom}: {why}", keeper.device)))?;
    run.descriptors.push(Descriptor {
        item: item.clone(),
        file: pcm.0.clone(),
        on_rollback: OnRollback::Keep,
    });
    let card = Card::new(pcm, &keeper.setup, health);
    run.add_writer(item, None, stats, Box::new(keeper));
    Ok(card)
}
