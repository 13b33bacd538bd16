//! What a client has to remember from one connection to the next, so that no message is lost, and
//! under "exactly once" none is repeated.
//!
//! The library forgets the messages under way when a broker has lost the session, and the numbers of
//! those received whenever a connection ends. So each connection starts from this record instead.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, RandomState};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Queued,
    /// The client has it, and has not numbered it yet.
    Submitted,
    /// Each with the packet's number.
    Published(u16),
    /// The broker has it, and is told to pass it on.
    Released(u16),
    Delivered,
}

#[derive(Default)]
pub struct Session {
    /// In order, from the first that is not delivered.
    outbox: VecDeque<(Vec<u8>, Stage)>,
    /// How many at its front are from an earlier connection. The others wait for them, since a new
    /// connection numbers its packets anew.
    resumed: usize,
    pub delivered: u64,
    /// The packets that have been passed on, and that the broker may still send again. Each has the
    /// hash of its message, since a broker that has crashed may give its number to another.
    received: BTreeMap<u16, u64>,
    hasher: RandomState,
}

impl Session {
    pub fn queue(&mut self, message: Vec<u8>) {
        self.outbox.push_back((message, Stage::Queued));
    }

    pub fn undelivered(&self) -> usize {
        self.outbox.len()
    }

    /// Begins a connection. Returns what has to be sent again under its old number.
    pub fn resume(&mut self, is_remembered: bool) -> impl Iterator<Item = &(Vec<u8>, Stage)> {
        for (_, stage) in &mut self.outbox {
            if *stage == Stage::Submitted || (!is_remembered && *stage != Stage::Delivered) {
                *stage = Stage::Queued;
            }
        }
        self.received.retain(|_, _| is_remembered);
        self.resumed = self.outbox.iter().take_while(|(_, stage)| *stage != Stage::Queued).count();
        self.outbox.iter().take(self.resumed)
    }

    /// Gives `publish` the messages that may be under way now, of `window` at most.
    pub fn submit(&mut self, window: usize, mut publish: impl FnMut(&[u8]) -> bool) {
        for (message, stage) in self.outbox.iter_mut().take(if self.resumed > 0 { 0 } else { window }) {
            match *stage {
                Stage::Queued if publish(message) => *stage = Stage::Submitted,
                Stage::Queued => break,
                _ => {}
            }
        }
    }

    fn advance(&mut self, from: Stage, to: Stage) {
        if let Some((_, stage)) = self.outbox.iter_mut().find(|(_, stage)| *stage == from) {
            *stage = to;
        }
    }

    /// The client has sent the packet `number`.
    pub fn published(&mut self, number: u16) {
        if self.resumed == 0 {
            self.advance(Stage::Submitted, Stage::Published(number));
        }
    }

    /// PUBREC.
    pub fn accepted(&mut self, number: u16) {
        self.advance(Stage::Published(number), Stage::Released(number));
    }

    /// PUBACK or PUBCOMP.
    pub fn completed(&mut self, number: u16) {
        self.accepted(number);
        self.advance(Stage::Released(number), Stage::Delivered);
        while self.outbox.front().is_some_and(|(_, stage)| *stage == Stage::Delivered) {
            self.outbox.pop_front();
            (self.resumed, self.delivered) = (self.resumed.saturating_sub(1), self.delivered + 1);
        }
    }

    /// Whether a packet that comes "exactly once" is new.
    pub fn receive(&mut self, number: u16, message: &[u8]) -> bool {
        let hash = self.hasher.hash_one(message);
        self.received.insert(number, hash) != Some(hash)
    }

    /// PUBREL: its number is free again.
    pub fn release(&mut self, number: u16) {
        self.received.remove(&number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A packet of the exchange for "exactly once".
    enum Packet {
        Publish(u16, Vec<u8>),
        Release(u16),
        Accepted(u16),
        Completed(u16),
    }

    /// One session sends to another over a connection that breaks at any point.
    fn exchange(seed: u64, forgets: bool) -> Vec<u8> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut sender, mut receiver, mut taken) = (Session::default(), Session::default(), Vec::new());
        (0..100).for_each(|message| sender.queue(vec![message]));
        while sender.undelivered() > 0 {
            let is_remembered = !forgets || rng.bool();
            receiver.resume(is_remembered).count();
            let again = sender.resume(is_remembered).filter_map(|(message, stage)| match *stage {
                Stage::Published(number) => Some(Packet::Publish(number, message.clone())),
                Stage::Released(number) => Some(Packet::Release(number)),
                _ => None,
            });
            let (mut there, mut back): (VecDeque<_>, VecDeque<_>) = (again.collect(), VecDeque::new());
            let (mut submitted, mut numbers) = (VecDeque::new(), 1..);
            while rng.u32(..60) > 0 {
                sender.submit(8, |message| {
                    (submitted.len() < 5).then(|| submitted.push_back(message.to_vec())).is_some()
                });
                let packet = match rng.u32(..3) {
                    0 => there.pop_front(),
                    1 => back.pop_front(),
                    _ => {
                        if let Some((message, number)) = submitted.pop_front().zip(numbers.next()) {
                            sender.published(number);
                            there.push_back(Packet::Publish(number, message));
                        }
                        None
                    }
                };
                match packet {
                    Some(Packet::Publish(number, message)) => {
                        taken.extend(receiver.receive(number, &message).then_some(message[0]));
                        back.push_back(Packet::Accepted(number));
                    }
                    Some(Packet::Accepted(number)) => {
                        sender.accepted(number);
                        there.push_back(Packet::Release(number));
                    }
                    Some(Packet::Release(number)) => {
                        receiver.release(number);
                        back.push_back(Packet::Completed(number));
                    }
                    Some(Packet::Completed(number)) => sender.completed(number),
                    None => {}
                }
            }
        }
        assert_eq!(sender.delivered, 100);
        taken
    }

    #[test]
    fn a_connection_that_breaks_neither_loses_nor_repeats() {
        (0..300).for_each(|seed| assert_eq!(exchange(seed, false), Vec::from_iter(0..100), "seed {seed}"));
    }

    #[test]
    fn a_broker_that_forgets_gets_again_what_it_has_not_confirmed() {
        for seed in 0..300 {
            assert_eq!(std::collections::BTreeSet::from_iter(exchange(seed, true)).len(), 100, "seed {seed}");
        }
    }
}
