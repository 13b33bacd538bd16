//! What an executable and `qsc monitor` say to each other about tuples.
//!
//! The monitor sends its wishes whenever it likes: the milliseconds between two looks, whether loops are to pass their
//! rows through their rings, and a [`Wish`] for each step of each task, all as bytes. It gets frames, each of a
//! [`Frame`], a step, a length and so many bytes. Those three numbers have 32 bits, and all are little-endian.

/// What the name of the socket begins with. Another protocol has another name.
pub const SERVICE: &str = "qstream-scope";
/// The bytes of the wishes before those for steps.
pub const HEAD: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    Nothing,
    /// Its newest tuple, once.
    Latest,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// The first: what `qsc check --json` said of the executable.
    Bounds,
    /// The timestamp at which the run began, and then tuples as a snapshot has them.
    Tuples,
    /// The same, where some before them were not seen.
    AfterMissed,
    /// The same, with the last tuple from before a hand-over.
    Inherited,
    LastReport,
    /// Loops are passing their rings by, so what goes through them now is not seen.
    Fused,
}

impl Frame {
    pub const ALL: [Self; 6] =
        [Self::Bounds, Self::Tuples, Self::AfterMissed, Self::Inherited, Self::LastReport, Self::Fused];
}
