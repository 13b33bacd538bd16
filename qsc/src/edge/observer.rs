//! Watches one executable on behalf of all clients. It reads reports only while there are any.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use qsc_formats::scope::Frame;

use super::executables::{Process, RETRY, Reading};
use super::scope::Connection;
use crate::pages::live::{Choice, Death, Live, Reachability, Window};
use crate::pages::metrics;
use crate::run_report::{Bounds, Run};

/// There is at most one reading in each interval. A page asks as often.
const INTERVAL: Duration = Duration::from_millis(500);
/// How long reports are read after a page has asked.
const READING: Duration = Duration::from_secs(5);
/// How long signals are followed after the start, and after a page has asked. A tab that comes back then has their past.
const FOLLOWING: [Duration; 2] = [Duration::from_secs(60), Duration::from_secs(600)];

pub struct Observer {
    start: Instant,
    /// The tick of the last reading. It is held during a reading, for which no page waits.
    tick: Mutex<u128>,
    state: Mutex<State>,
}

struct State {
    process: Process,
    user: u32,
    live: Live,
    read: Instant,
    /// When a page last asked, and when it last asked for a chart of each stream.
    asked: Option<Instant>,
    charted: BTreeMap<String, Instant>,
}

impl State {
    fn new(Reading { process, user, run }: Reading, asked: Option<Instant>) -> Self {
        Self { process, user, live: Live::new(run), read: Instant::now(), asked, charted: BTreeMap::new() }
    }

    fn take(&mut self, frame: Frame, step: usize, bytes: &[u8]) -> Option<()> {
        match frame {
            Frame::Bounds => self.live.scope.begin(&Bounds::parse(bytes)?),
            Frame::LastReport => {
                self.live.update(Run::parse(bytes).ok()?);
                self.live.contact = Reachability::Ended(Death::Unknown);
            }
            Frame::Fused => self.live.scope.miss_loops(),
            _ => self.live.scope.take(frame, step, bytes)?,
        }
        Some(())
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Observer {
    pub fn start(first: Reading) -> Arc<Self> {
        let observer =
            Arc::new(Self { start: Instant::now(), tick: 0.into(), state: State::new(first, None).into() });
        let reader = observer.clone();
        thread::spawn(move || {
            loop {
                if reader.lock().asked.is_some_and(|asked| asked.elapsed() < READING) {
                    reader.read();
                }
                thread::sleep(RETRY);
            }
        });
        observer
    }

    fn tick(&self) -> u128 {
        self.start.elapsed().as_millis() / INTERVAL.as_millis()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    /// Unless this interval has had its reading.
    fn read(&self) {
        // Taken first, so that those who wait for a slow reading share it.
        let (asked, mut tick) = (self.tick(), locked(&self.tick));
        let process = self.lock().process;
        if *tick >= asked || self.lock().live.has_ended() {
            return;
        }
        let (reading, mut state) = (process.read(), self.lock());
        match reading {
            _ if state.process != process || state.live.has_ended() => {}
            Ok(reading) => {
                state.live.update(reading.run);
                state.read = Instant::now();
            }
            Err(_) => state.live.contact = Reachability::Silent,
        }
        *tick = self.tick();
    }

    pub fn view(&self, search: &str) -> String {
        let mut state = self.lock();
        state.asked = Some(Instant::now());
        state.live.view(search, state.read.elapsed().as_secs_f64())
    }

    pub fn chart(&self, choice: &Choice, window: Window) -> Vec<u8> {
        let mut state = self.lock();
        let streams = choice.streams(&state.live.scope);
        state.charted.extend(streams.into_iter().map(|stream| (stream, Instant::now())));
        state.live.chart(choice, window, state.read.elapsed().as_secs_f64())
    }

    pub fn metrics(&self) -> String {
        self.read();
        let live = &self.lock().live;
        metrics::render(&live.run, live.contact == Reachability::Answering)
    }

    fn wishes(&self) -> Vec<u8> {
        let state = self.lock();
        let is_open =
            state.asked.map_or(self.start.elapsed() < FOLLOWING[0], |asked| asked.elapsed() < FOLLOWING[1]);
        let is_charted =
            |stream: &str| state.charted.get(stream).is_some_and(|at| at.elapsed() < FOLLOWING[0]);
        state.live.scope.wishes(is_open, &is_charted)
    }

    /// Takes tuples until the connection ends, as it does at a hand-over.
    fn follow(&self, mut connection: Connection) {
        // Wishes are for the steps of this executable, so they wait for its bounds.
        let mut due = None;
        loop {
            let received = connection.receive(|frame, step, bytes| {
                due = if frame == Frame::Bounds { Some(Instant::now()) } else { due };
                self.lock().take(frame, step, bytes)
            });
            if received.is_err() {
                return;
            } else if due.is_some_and(|due| due <= Instant::now()) {
                connection.wish(&self.wishes());
                due = Some(Instant::now() + INTERVAL);
            }
        }
    }

    /// Follows the run to its end, and returns the reason for that.
    pub fn wait_for_end(&self) -> String {
        let (process, mut death) = (self.lock().process, Death::Unknown);
        while !self.lock().live.has_ended() {
            if let Some(connection) = Connection::open(process) {
                self.follow(connection);
                death = process.death();
            }
            if process.is_alive() {
                thread::sleep(RETRY / 5);
            } else {
                self.lock().live.contact = Reachability::Ended(death);
            }
        }
        self.lock().live.ending().unwrap_or_default().0
    }

    /// Goes on with the next run of the same plan by the same user, and returns its process ID.
    pub fn wait_for_successor(&self) -> u32 {
        let mut others = BTreeSet::from([self.lock().process]);
        loop {
            let listening = Process::listening().unwrap_or_default();
            others.retain(|other| listening.contains(other));
            for reading in (&listening - &others).into_iter().filter_map(|process| process.read().ok()) {
                let mut state = self.lock();
                if (reading.user, &reading.run.plan) == (state.user, &state.live.run.plan) {
                    let earlier = state.live.ending();
                    *state = State::new(reading, state.asked);
                    state.live.earlier_ending = earlier;
                    return state.process.pid;
                }
                others.insert(reading.process);
            }
            thread::sleep(INTERVAL);
        }
    }
}
