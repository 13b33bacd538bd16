//! Sources and sinks on the lines of a GPIO chip, through its character device. Each has one request for all its lines.

mod edges;
mod request;
mod sink;
mod source;
#[cfg(test)]
mod tests;

use qsc_core::Span;

pub use sink::Sink;
pub use source::Source;

/// How a plan names a line.
#[derive(Clone, Copy)]
pub enum Id {
    Offset(u32),
    Name(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// An input, of which the kernel tells both edges, or only one.
    Both,
    Rising,
    Falling,
    /// An output.
    PushPull,
    OpenDrain,
    OpenSource,
}

#[derive(Clone, Copy)]
pub enum Bias {
    AsIs,
    PullUp,
    PullDown,
    Disabled,
}

pub struct Line {
    pub id: Id,
    pub mode: Mode,
    pub bias: Bias,
    pub is_active_low: bool,
    /// Whole microseconds.
    pub debounce: Span,
}

/// Those of a source or sink, in the order of its columns. Bit n of any mask is the nth of them.
pub struct Lines {
    /// A name, a path or a label. It may name parameters.
    pub chip: &'static str,
    pub all: &'static [Line],
}
