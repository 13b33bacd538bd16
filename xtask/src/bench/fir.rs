//! `resample` beside futuredsp, liquid-dsp, rubato and SciPy, each in the fastest of its
//! configurations that are as good as ours.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::tones::{Quality, Tones};
use super::{Bench, ROUNDS, Spread, has_avx2, reported, rounds, show};
use crate::checkout::{Result, cargo, ensure, executable_of, output};
use crate::python;

/// The most outputs by which a peer's delay may differ from ours.
const LAG: usize = 256;

struct Peer {
    name: String,
    command: Command,
    quality: Quality,
    seconds: f64,
}

/// Whether both are the same but for rounding, a delay and their ends.
fn agree(ours: &[f64], theirs: &[f64]) -> bool {
    let same = |(ours, theirs): (&f64, &f64)| (ours - theirs).abs() < 1e-5;
    (0..2 * LAG).any(|lag| ours[2 * LAG..].iter().zip(&theirs[LAG + lag..]).all(same))
}

impl Bench<'_> {
    /// A program of `xtask/bench/peers`, built for `cpu`.
    pub(super) fn peer(&self, name: &str, cpu: Option<&str>) -> Result<PathBuf> {
        let mut build = cargo();
        build.args(["build", "--quiet", "--release", "--features", name, "--bin", name, "--target-dir"]);
        build.arg(self.folder.join(cpu.map_or("peers".into(), |cpu| format!("peers-{cpu}"))));
        let flags = cpu.map_or(String::new(), |cpu| format!("-Ctarget-cpu={cpu}"));
        executable_of(build.current_dir(self.source("peers")).env("RUSTFLAGS", flags))
    }

    /// The taps that `qsc` has built into the plan, as one filter at `up` times the input's rate.
    fn taps(&self, job: &str, up: usize) -> Result<Vec<f32>> {
        let text = fs::read_to_string(self.folder.join("generated").join(job).join("src/taps/job_taps.txt"))?;
        let numbers = text.split([',', '[', ']']);
        let phases: Vec<f32> = numbers.filter_map(|number| number.trim().parse().ok()).collect();
        let each = phases.len() / up;
        Ok((0..phases.len()).map(|at| phases[at % up * each + each - 1 - at / up]).collect())
    }

    /// Every configuration of every peer.
    fn resamplers(&self, job: &str, up: usize, down: usize) -> Result<Vec<Command>> {
        let mut commands = vec![self.pinned(python::with(python::SCIPY, &self.folder)?)?];
        commands[0].arg(self.source("resample.py")).args([up, down].map(|factor| factor.to_string()));
        // With AVX-512 the compiler gives futuredsp gathers, which can be slower than AVX2 without them.
        let mut cpus = vec![has_avx2()?.then_some("x86-64-v3"), Some(self.target_cpu())];
        cpus.dedup();
        for cpu in cpus {
            let program =
                self.peer("resamplers", cpu).map_err(|error| format!("{error}\nIt needs libliquid-dev."))?;
            for name in output(self.command(&program).arg(job))?.lines() {
                let mut command = self.pinned(&program)?;
                command.args([job, name]);
                commands.push(command);
            }
        }
        Ok(commands)
    }

    /// `job` names a plan that gives `up` outputs for `down` inputs.
    pub(super) fn fir(&self, job: &str, up: usize, down: usize) -> Result<()> {
        let (executable, tones) = (self.build_copy(job)?, Tones::new(up, down));
        self.write_samples("taps.f32", &self.taps(job, up)?)?;
        self.write_samples("tones.f32", &tones.samples())?;
        let ours = self.answers(&executable, &["x".into()], &tones.samples())?.concat();
        let (our_quality, mut best) = (tones.quality(&ours), BTreeMap::<String, Peer>::new());
        for mut command in self.resamplers(job, up, down)? {
            let ((name, seconds), bytes) = (reported(&mut command)?, fs::read(self.folder.join("peer.f32"))?);
            let theirs: Vec<f64> =
                bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes).into()).collect();
            let library = name.split(',').next().unwrap_or_default().into();
            let quality = tones.quality(&theirs);
            // Only rubato has taps of its own.
            ensure(library == "rubato" || agree(&ours, &theirs), format!("{name} gives other samples"))?;
            if quality.rivals(our_quality) && best.get(&library).is_none_or(|peer| seconds < peer.seconds) {
                best.insert(library, Peer { name, command, quality, seconds });
            }
        }
        let rounds: Vec<Vec<f64>> = rounds(ROUNDS, || {
            let theirs = best.values_mut().map(|peer| Ok(reported(&mut peer.command)?.1));
            [self.seconds_per_tuple(&executable, "100s")].into_iter().chain(theirs).collect()
        })?;
        let rivals = best.values().map(|peer| (peer.name.as_str(), peer.quality));
        for (index, (name, quality)) in [("QStream", our_quality)].into_iter().chain(rivals).enumerate() {
            let rate = Spread::over(&rounds, |round| 1e-6 / round[index]);
            let ratio = Spread::over(&rounds, |round| round[index] / round[0]);
            show(name, format!("{rate:.0} M samples/s, ratio {ratio}; {quality}"));
        }
        Ok(())
    }
}
