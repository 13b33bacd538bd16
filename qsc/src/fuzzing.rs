//! What `cargo xtask fuzz` cannot reach through [`compile`].

use std::io::Cursor;

use qsc_formats::Input;

use crate::admit::Options;
use crate::compilation::{Text, compile};
use crate::init;

/// Makes all that `qsc check` and `qsc build` make of it.
pub fn plan(text: Text) {
    match compile(text, None, Options::default()) {
        Ok(compiled) => drop((compiled.report(), compiled.messages(), compiled.json(), compiled.files())),
        Err(invalid) => assert!(!invalid.to_string().is_empty()),
    }
}

/// Drafts a plan for a file.
pub fn init(bytes: &[u8]) {
    let (open, hints) = (|| Ok(Input::new(Cursor::new(bytes.to_vec()))), Default::default());
    let drafted = match init::can::is_log(&open) {
        Ok(true) => init::can::infer("log", &open, None, &hints),
        _ => init::infer("log", &open, &hints),
    };
    if let Err(why) = drafted {
        assert!(!why.starts_with("no valid plan"), "{why}");
    }
}
