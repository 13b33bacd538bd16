//! A stream with `persist`.

use qsc_core::Span;

use super::Plan;

/// A value that outlasts a restart.
#[derive(Clone, Copy)]
pub struct Lasting {
    pub name: &'static str,
    /// Its type, and a hash of how it is computed.
    pub form: &'static str,
    pub meaning: &'static str,
}

pub struct PersistPlan {
    pub name: &'static str,
    /// Its file, which may name parameters.
    pub path: &'static str,
    pub max_loss: Span,
    /// The least time between two copies, with which the turn after that is still in time.
    pub spacing: Span,
    /// The form and the meaning of its key, if it has one.
    pub key: (&'static str, &'static str),
    pub values: &'static [Lasting],
    /// The most that a copy has.
    pub bytes: usize,
}

impl PersistPlan {
    pub const fn new(name: &'static str, path: &'static str) -> Self {
        Self {
            name,
            path,
            max_loss: Span::FOREVER,
            spacing: Span::ZERO,
            key: ("", ""),
            values: &[],
            bytes: 0,
        }
    }

    /// By which two executables know that they keep the same file.
    pub(crate) fn item(&self, plan: &Plan) -> String {
        format!("persist {:?}", plan.spell(self.path))
    }
}
