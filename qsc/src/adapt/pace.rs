//! When a supervisor tries to adapt. Times are seconds into the run.

/// The most by which failures lengthen the interval.
const LONGEST_BACKOFF: f64 = 64.0;

pub struct Pace {
    /// From a breach to the attempt, in which the history comes to show what has changed.
    settle: f64,
    /// From the end of one attempt to the next.
    interval: f64,
    backoff: f64,
    not_before: f64,
    /// The hand-overs and the breaches since, when the last attempt began.
    answered: (usize, u64),
    /// When a breach was first seen that no attempt has answered.
    open_since: Option<f64>,
}

impl Pace {
    pub fn new(settle: f64, interval: f64) -> Self {
        Self { settle, interval, backoff: 1.0, not_before: 0.0, answered: (0, 0), open_since: None }
    }

    /// `breaches` are those since the last of the `hand_overs`. If an attempt is due, it answers them.
    pub fn is_due(&mut self, now: f64, hand_overs: usize, breaches: u64) -> bool {
        if hand_overs != self.answered.0 {
            (self.answered, self.open_since) = ((hand_overs, 0), None);
        }
        let is_due = self.is_unanswered(hand_overs, breaches)
            && now >= (*self.open_since.get_or_insert(now) + self.settle).max(self.not_before);
        if is_due {
            (self.answered.1, self.open_since) = (breaches, None);
        }
        is_due
    }

    /// Whether there are breaches that no attempt has answered.
    pub fn is_unanswered(&self, hand_overs: usize, breaches: u64) -> bool {
        breaches > if hand_overs == self.answered.0 { self.answered.1 } else { 0 }
    }

    /// An attempt has ended.
    pub fn rest(&mut self, now: f64, has_succeeded: bool) {
        self.backoff = if has_succeeded { 1.0 } else { (2.0 * self.backoff).min(LONGEST_BACKOFF) };
        self.not_before = now + self.interval * self.backoff;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which attempts begin, each of which takes 5 s.
    fn attempts(breaches: fn(u64) -> u64, succeed: bool) -> Vec<u64> {
        let (mut pace, mut now, mut begun) = (Pace::new(3.0, 10.0), 0, Vec::new());
        while now < 200 {
            if pace.is_due(now as f64, if succeed { begun.len() } else { 0 }, breaches(now)) {
                begun.push(now);
                now += 5;
                pace.rest(now as f64, succeed);
            }
            now += 1;
        }
        begun
    }

    #[test]
    fn attempts_follow_new_breaches_and_thin_out_while_they_fail() {
        assert_eq!(attempts(|_| 0, true), [0; 0]);
        assert_eq!(attempts(|now| u64::from(now >= 20), false), [23]);
        assert_eq!(attempts(|now| now, false), [4, 29, 74, 159]);
        assert_eq!(attempts(|now| now, true)[..4], [4, 19, 34, 49]);
    }
}
