//! Sources on a device of the kernel's Industrial I/O subsystem. Its layout and its scales are known only on the target.

mod load;
mod source;

use super::prelude::*;

pub const KIND: Kind = Kind {
    source: Some(source::SYNTAX),
    keys_with_params: &["device", "trigger"],
    check: load::check,
    ..Kind::new("iio", include_str!("schema.toml"))
};
