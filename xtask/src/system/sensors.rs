//! One guest for sound cards and IIO devices, with systemd for the units of their example plans.

use std::path::Path;
use std::time::Duration;

use super::comedi::has;
use super::service::{START_SYSTEMD, with_systemd};
use super::vm::RUNS;
use super::{System, alsa, iio};
use crate::checkout::{Folder, Result, ensure};

const SHARED: &str = include_str!("../../system/sensors.sh");

pub fn are_exact(system: &System) -> Result<()> {
    let sound = system.build_committed("xtask/system/sound.toml")?;
    let chips = system.build_committed("xtask/system/chips.toml")?;
    let mut vm = alsa::equip(system, with_systemd(system)?)?
        .with_sensors()
        .counting_instructions()
        .timeout(Duration::from_secs(900))
        .program("sound", &sound)
        .program("chips", &chips)
        .program("qsc", system.qsc)
        .program("install", Path::new("/usr/bin/install"));
    for name in ["stethoscope", "pump-skid"] {
        let example = system.build_committed(&format!("plans/{name}.toml"))?;
        vm = vm.program(name, &example).file(&format!("{name}.service"), &example.with_extension("service"));
    }
    let guest = vm.run(&[START_SYSTEMD, RUNS, SHARED, &alsa::script(), iio::SCRIPT].concat())?;
    super::all_hold([
        ("alsa", alsa::check(system, &guest, &sound)),
        ("iio", iio::check(system, &guest, &chips)),
    ])
}

/// Each of these runs has failed with that in its message.
pub fn refusals_say_why(guest: &Folder, refusals: &[(&str, &str)]) -> Result<()> {
    super::all_hold(refusals.iter().map(|&(run, wanted)| {
        let said = guest.read(&format!("{run}/stderr"));
        let says_why = said.and_then(|said| ensure(said.contains(wanted), said));
        (run, says_why.and(has(guest, &format!("{run}/status"), "1")))
    }))
}
