//! The sensor node as a library on an emulated Cortex-M4F, beside the same job in C.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Bench, show};
use crate::checkout::{Result, Words, ensure, output};
use crate::python;
use crate::system::cortex::{Cortex, Gcc, TARGET};

/// With `-icount shift=7` an instruction takes 128 ns, and a tick of the board's timer 40 ns.
const TICKS_PER_INSTRUCTION: f64 = 3.2;

struct Board<'a> {
    bench: &'a Bench<'a>,
    cortex: Cortex,
    gcc: Gcc,
}

/// What a rival has printed, and its size.
struct Run {
    instructions_per_sample: f64,
    flash: u64,
    ram: u64,
    /// Each has its time, the bits of the RMS and of the peak, and the alarm.
    results: Vec<[u64; 4]>,
}

impl Bench<'_> {
    pub(super) fn firmware(&self) -> Result<()> {
        let tools = self.checkout.tools();
        let board = Board { bench: self, cortex: Cortex::fetch(&tools)?, gcc: Gcc::fetch(&tools)? };
        let (example, cmsis) = (self.example("sensor-node")?, self.cmsis_dsp()?);
        for (precision, tolerance, is_limited) in
            [("f32", 1e-4, true), ("f32", 1e-4, false), ("f64", 1e-10, false)]
        {
            println!(
                "In {precision}, {} the example's limit of memory",
                if is_limited { "with" } else { "without" }
            );
            let library = board.library(&with_ports(&example, precision, is_limited))?;
            let ours = board.job(|gcc| {
                gcc.arg("-I").arg(library.with_file_name("")).arg(board.source("library.c")).arg(&library);
            })?;
            let theirs = board.job(|gcc| board.add_by_hand(gcc, &cmsis, precision))?;
            let error = difference(&ours, &theirs)?;
            ensure(error <= tolerance, format!("the results in {precision} differ by {error:e}"))?;
            for (name, run) in [("QStream", &ours), ("C with CMSIS-DSP", &theirs)] {
                let count = format!("{:.1} instructions a sample", run.instructions_per_sample);
                show(name, format!("{count}; {}", sizes(run.flash, run.ram)));
            }
            let ratio = ours.instructions_per_sample / theirs.instructions_per_sample;
            show("ratio", format!("{ratio:.2}; the results differ by {error:.1e} at most"));
        }
        board.whole_firmware()
    }

    /// The folder of its sources.
    fn cmsis_dsp(&self) -> Result<PathBuf> {
        let name = python::CMSIS_DSP.replace("==", "-");
        if !self.folder.join(&name).exists() {
            let mut pip = self.command(python::with("pip", &self.folder)?);
            output(pip.words("-m pip download --no-deps --no-binary cmsisdsp").arg(python::CMSIS_DSP))?;
            output(self.command("tar").arg("xf").arg(format!("{name}.tar.gz")))?;
        }
        Ok(self.folder.join(name))
    }
}

/// The example with a port for its source and for its sink. In f64 it needs a faster processor to be admitted.
fn with_ports(example: &str, precision: &str, is_limited: bool) -> String {
    let mut plan = String::new();
    for line in example.lines() {
        let line = match line.split(" = ").next().unwrap_or_default() {
            "columns.n" | "columns.counts.signal" | "device" | "baud" | "format" => continue,
            "memory" if !is_limited => continue,
            "precision" if precision == "f64" => continue,
            "clock" if precision == "f64" => "clock = '168 MHz'",
            "kind" => "kind = 'port'",
            _ => line,
        };
        plan.extend([line, "\n"]);
    }
    plan
}

fn sizes(flash: u64, ram: u64) -> String {
    format!("{:.1} KiB of flash, {:.1} KiB of RAM", flash as f64 / 1024.0, ram as f64 / 1024.0)
}

/// The greatest relative difference of an RMS or a peak. Times and alarms have to be the same.
fn difference(ours: &Run, theirs: &Run) -> Result<f64> {
    let exact = |run: &Run| Vec::from_iter(run.results.iter().map(|&[time, .., alarm]| (time, alarm)));
    ensure(exact(ours) == exact(theirs), "the rivals differ in their times or their alarms")?;
    ensure(exact(ours).iter().any(|&(_, alarm)| alarm == 1), "the alarm was never set")?;
    let pairs = ours.results.iter().zip(&theirs.results).flat_map(|(a, b)| [(a[1], b[1]), (a[2], b[2])]);
    let errors = pairs.map(|(a, b)| (f64::from_bits(a) / f64::from_bits(b) - 1.0).abs());
    Ok(errors.max_by(f64::total_cmp).unwrap_or(f64::NAN))
}

impl Board<'_> {
    fn source(&self, name: &str) -> PathBuf {
        self.bench.source("firmware").join(name)
    }

    fn qsc(&self, verb: &str, plan: &Path, arguments: &str) -> Result<String> {
        let mut qsc = self.bench.command(&self.bench.qsc);
        output(self.cortex.lend(&mut qsc)?.arg(verb).arg(plan).words(arguments))
    }

    /// Returns the archive, beside which lies its header.
    fn library(&self, plan: &str) -> Result<PathBuf> {
        let plan = self.bench.folder.write("node.toml", plan)?;
        Ok(self.qsc("build", &plan, &format!("--library --target {TARGET}"))?.trim_end().into())
    }

    /// The options are those that CMSIS-DSP asks for.
    fn add_by_hand(&self, gcc: &mut Command, cmsis: &Path, precision: &str) {
        gcc.words("-O3 -ffast-math -DARM_MATH_LOOPUNROLL").args((precision == "f64").then_some("-DDOUBLE"));
        // That does without the headers of CMSIS-Core, whose intrinsics no function of floats uses.
        gcc.arg("-D__GNUC_PYTHON__").arg(self.source("by_hand.c"));
        gcc.arg("-I").arg(cmsis.join("Include")).arg("-I").arg(cmsis.join("PrivateInclude"));
        for function in [
            format!("FilteringFunctions/arm_biquad_cascade_df2T_init_{precision}"),
            format!("FilteringFunctions/arm_biquad_cascade_df2T_{precision}"),
            format!("StatisticsFunctions/arm_absmax_no_idx_{precision}"),
            format!("StatisticsFunctions/arm_power_{precision}"),
            format!("SupportFunctions/arm_q15_to_{}", precision.replace("f32", "float")),
        ] {
            gcc.arg(cmsis.join(format!("Source/{function}.c")));
        }
        gcc.arg("-lm");
    }

    /// Builds job.c with what `add` gives the compiler.
    fn link(&self, add: impl FnOnce(&mut Command)) -> Result<PathBuf> {
        let (mut gcc, linked) = (self.gcc.compiler()?, self.bench.folder.join("board.elf"));
        gcc.words(
            "-O2 -Wall -nostartfiles -ffunction-sections -fdata-sections -Wl,--gc-sections,-z,noexecstack",
        );
        gcc.arg("-T").args(["board.ld", "board.c", "job.c"].map(|name| self.source(name)));
        add(gcc.arg("-o").arg(&linked));
        output(&mut gcc).map(|_| linked)
    }

    /// The lines that `program` prints.
    fn emulate(&self, program: &Path) -> Result<Vec<[u64; 4]>> {
        let printed = output(self.cortex.emulator()?.words("-icount shift=7 -kernel").arg(program))?;
        let words = printed.split_whitespace().map(|word| Ok(u64::from_str_radix(word, 16)?));
        Ok(words.collect::<Result<Vec<u64>>>()?.as_chunks().0.to_vec())
    }

    fn job(&self, add: impl FnOnce(&mut Command)) -> Result<Run> {
        let program = self.link(add)?;
        let (lines, [flash, statics]) = (self.emulate(&program)?, self.gcc.sizes(&program)?);
        let [[samples, ticks, stack, 1], ref results @ ..] = lines[..] else {
            return Err("a rival has crashed, or has counted a breach".into());
        };
        let instructions_per_sample = ticks as f64 / TICKS_PER_INSTRUCTION / samples as f64;
        Ok(Run { instructions_per_sample, flash, ram: statics + stack, results: results.into() })
    }

    /// The example as it is, with the board's part, and the stack that a run of it has used.
    fn whole_firmware(&self) -> Result<()> {
        let plan = self.bench.checkout.root.join("plans/sensor-node.toml");
        let [flash, statics] = self.gcc.sizes(Path::new(self.qsc("build", &plan, "")?.trim_end()))?;
        self.qsc("run", &plan, "-- --duration 4s --fast --report firmware.json")?;
        let stack = self.bench.folder.json("firmware.json")?["stack_bytes"].as_u64();
        show("the whole firmware", sizes(flash, statics + stack.ok_or("its report has no stack")?));
        Ok(())
    }
}
