//! Debian's PREEMPT_RT kernel under QEMU, with the Comedi test driver and virtual CAN, and without a network.
//!
//! The guest lives in its initial RAM disk, and hands its results back as an archive on a disk.
//! QEMU emulates the processor, so that no rights are needed. Times in the guest mean nothing, unless it counts
//! instructions.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::debian::Unpacked;
use super::{System, module, renew};
use crate::checkout::{Folder, Result, Words, ensure, output};

/// Goes before a script, which can then wait for conditions, and stop a run or hand it over.
pub const RUNS: &str = include_str!("../../system/runs.sh");
const INIT: &str = include_str!("../../system/init.sh");
const KERNEL_FILES: [&str; 11] = [
    "*/vmlinuz*",
    "*/comedi/comedi.ko*",
    "*/comedi_test.ko*",
    "*/drivers/virtio/*",
    "*/virtio_blk.ko*",
    "*/watchdog.ko*",
    "*/softdog.ko*",
    "*/can.ko*",
    "*/can-dev.ko*",
    "*/can-raw.ko*",
    "*/vcan.ko*",
];
/// Debian's 6.1 has no timer that triggers IIO devices, so sound cards and those get 6.12, with these files.
const SENSOR_KERNEL_FILES: &[&str] = &[
    "*/vmlinuz*",
    "*/modules.builtin",
    "*/comedi/comedi.ko*",
    "*/comedi_test.ko*",
    "*/virtio_blk.ko*",
    "*/soundcore.ko*",
    "*/snd.ko*",
    "*/snd-timer.ko*",
    "*/snd-pcm.ko*",
    "*/snd-aloop.ko*",
    "*/snd-dummy.ko*",
    "*/configfs.ko*",
    "*/industrialio*.ko*",
    "*/kfifo_buf.ko*",
    "*/iio-trig-hrtimer.ko*",
    "*/i2c-stub.ko*",
    "*/i2c-dev.ko*",
    "*/ti-ads1015.ko*",
    "*/st_sensors.ko*",
    "*/st_sensors_i2c.ko*",
    "*/st_accel.ko*",
    "*/st_accel_i2c.ko*",
    "*/mlx90614.ko*",
];
const MEMORY_MEBIBYTES: u64 = 1024;
/// How much of the console a failure shows.
const CONSOLE_LINES: usize = 60;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Clock {
    Host,
    Instructions,
    Repeatable,
}

pub struct Vm<'a> {
    system: &'a System<'a>,
    comedi: String,
    comedi_test: String,
    /// Each with its path in the guest, from the root.
    files: Vec<(PathBuf, PathBuf)>,
    programs: Vec<(PathBuf, PathBuf)>,
    /// Each with its name and its source.
    own_modules: Vec<(&'static str, &'static str)>,
    timeout: Duration,
    has_isolated_cpu: bool,
    clock: Clock,
    has_sensors: bool,
}

/// The shared libraries of a program and its loader. A static one has none, and `ldd` may fail on it.
fn libraries(program: &Path) -> Result<Vec<PathBuf>> {
    let listing = String::from_utf8(Command::new("ldd").arg(program).output()?.stdout)?;
    Ok(listing.split_whitespace().filter(|word| word.starts_with('/')).map(Into::into).collect())
}

pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let copied = to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::copy(from, to));
    Ok(copied.map(drop).map_err(|error| format!("cannot copy {}: {error}", from.display()))?)
}

pub fn kernel_image(kernel: &Unpacked) -> Result<PathBuf> {
    Ok(kernel.find("boot")?.read_dir()?.next().ok_or("the kernel's package has no image")??.path())
}

/// Replaces the folder `root`, which has BusyBox, with an `initrd` beside it.
pub fn archive(root: &Path) -> Result<()> {
    let archive = "find . | LC_ALL=C sort | bin/busybox cpio -o -H newc -R 0:0 --ignore-devno --renumber-inodes >../initrd";
    output(Command::new("sh").args(["-c", archive]).current_dir(root))?;
    Ok(fs::remove_dir_all(root)?)
}

pub fn await_exit(mut emulator: Child, timeout: Duration) -> Result<ExitStatus> {
    let start = Instant::now();
    while start.elapsed() < timeout {
        if let Some(status) = emulator.try_wait()? {
            return Ok(status);
        }
        thread::sleep(Duration::from_millis(50));
    }
    emulator.kill()?;
    emulator.wait()?;
    Err(format!("the guest was still running after {} s", timeout.as_secs()).into())
}

impl<'a> Vm<'a> {
    pub fn new(system: &'a System) -> Self {
        let (comedi, comedi_test, files, programs) = Default::default();
        Self {
            system,
            comedi,
            comedi_test,
            files,
            programs,
            own_modules: Vec::new(),
            timeout: Duration::from_secs(120),
            has_isolated_cpu: false,
            clock: Clock::Host,
            has_sensors: false,
        }
    }

    /// The parameters of the modules `comedi` and `comedi_test`, each as `modprobe` takes them.
    pub fn modules(self, comedi: &str, comedi_test: &str) -> Self {
        Self { comedi: comedi.into(), comedi_test: comedi_test.into(), ..self }
    }

    /// Puts a file at `/in/NAME`.
    pub fn file(mut self, name: &str, path: &Path) -> Self {
        self.files.push((Path::new("in").join(name), path.into()));
        self
    }

    /// Puts a program on the guest's PATH, with its shared libraries if it has any.
    pub fn program(mut self, name: &str, path: &Path) -> Self {
        self.programs.push((Path::new("usr/bin").join(name), path.into()));
        self
    }

    /// Builds a kernel module from the C text `source`, and puts it at `/in/NAME.ko`.
    pub fn own_module(mut self, name: &'static str, source: &'static str) -> Self {
        self.own_modules.push((name, source));
        self
    }

    /// Gives the guest a second CPU, which is isolated.
    pub fn with_isolated_cpu(self) -> Self {
        Self { has_isolated_cpu: true, ..self }
    }

    /// Gives it the kernel that has drivers for sound cards and IIO devices.
    pub fn with_sensors(self) -> Self {
        Self { has_sensors: true, ..self }
    }

    /// From power on to power off. The default is two minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Has each instruction take a nanosecond of the guest's time, whatever it takes to emulate.
    pub fn counting_instructions(self) -> Self {
        Self { clock: Clock::Instructions, ..self }
    }

    /// Has each instruction take 4 ns, and keeps out all that differs between two boots: the date, random numbers, the
    /// times of files, and the disk, which answers in the host's time. The results leave by a second serial port.
    pub fn repeatable(self) -> Self {
        Self { clock: Clock::Repeatable, ..self }
    }

    /// Runs `script` as root in `/out`, in BusyBox's `sh -ex`, so it fails with its first failing
    /// command. An error ends with the console. Returns what it left there.
    pub fn run(&self, script: &str) -> Result<Folder> {
        let tools = &self.system.tools;
        let packages = ["qemu-system-x86", "busybox-static"];
        let qemu = Unpacked::programs(tools.join("qemu"), &packages, &["qemu", "seabios"])?;
        let kernel = match self.has_sensors {
            true => {
                Unpacked::kernel(tools.join("kernel-6.12"), "linux-image-6.12-rt-amd64", SENSOR_KERNEL_FILES)?
            }
            false => Unpacked::kernel(tools.join("kernel"), "linux-image-rt-amd64", &KERNEL_FILES)?,
        };
        let folder = self.system.folder.join("vm");
        renew(&folder)?;
        self.pack(&folder, &qemu.find("bin/busybox")?, &kernel, script)?;
        fs::File::create(folder.join("disk"))?.set_len(MEMORY_MEBIBYTES << 20)?;
        let outcome = self.boot(&folder, &qemu, &kernel).and_then(|()| collect(&folder));
        for large in ["initrd", "disk"] {
            fs::remove_file(folder.join(large))?;
        }
        outcome.map_err(|error| {
            let console = fs::read(folder.join("console")).unwrap_or_default();
            let console = String::from_utf8_lossy(&console);
            let lines: Vec<&str> = console.lines().collect();
            let last = lines[lines.len().saturating_sub(CONSOLE_LINES)..].join("\n");
            format!("{error}; the console ends with:\n{last}").into()
        })
    }

    /// Writes the initial RAM disk.
    fn pack(&self, folder: &Path, busybox: &Path, kernel: &Unpacked, script: &str) -> Result<()> {
        let root = folder.join("root");
        copy(busybox, &root.join("bin/busybox"))?;
        for (inside, outside) in self.files.iter().chain(&self.programs) {
            copy(outside, &root.join(inside))?;
        }
        for &(name, source) in &self.own_modules {
            copy(&module::build(self.system, kernel, (name, source))?, &root.join(format!("in/{name}.ko")))?;
        }
        for (_, program) in &self.programs {
            for library in libraries(program)? {
                copy(&library, &root.join(library.strip_prefix("/")?))?;
            }
        }
        for name in ["dev", "etc", "lib", "out", "proc", "sys", "tmp"] {
            fs::create_dir_all(root.join(name))?;
        }
        output(Command::new("cp").arg("-r").arg(kernel.find("lib/modules")?).arg(root.join("lib")))?;
        let options = format!("options comedi {}\noptions comedi_test {}\n", self.comedi, self.comedi_test);
        for (name, text) in [("init", INIT), ("script", script), ("etc/modprobe.conf", &options)] {
            fs::write(root.join(name), text)?;
        }
        fs::set_permissions(root.join("init"), fs::Permissions::from_mode(0o755))?;
        if self.clock == Clock::Repeatable {
            output(Command::new("find").arg(&root).words("-exec touch -h -d @0 {} +"))?;
        }
        archive(&root)
    }

    fn boot(&self, folder: &Path, tools: &Unpacked, kernel: &Unpacked) -> Result<()> {
        let mut qemu = tools.command("qemu-system-x86_64")?;
        qemu.env("QEMU_MODULE_DIR", tools.find("lib/x86_64-linux-gnu/qemu")?);
        for firmware in ["share/qemu", "share/seabios"] {
            qemu.arg("-L").arg(tools.find(firmware)?);
        }
        let (cpus, isolation) =
            if self.has_isolated_cpu { ("2", " isolcpus=managed_irq,domain,1") } else { ("1", "") };
        qemu.args(["-smp", cpus]);
        let disk = "-drive file=disk,format=raw,if=virtio,cache=unsafe";
        let (clock, results) = match self.clock {
            Clock::Host => ("", disk),
            Clock::Instructions => ("-icount shift=0,sleep=off", disk),
            Clock::Repeatable => {
                ("-icount shift=2,sleep=off -rtc base=2024-01-01,clock=vm -seed 1", "-serial file:disk")
            }
        };
        // A busy host can make the kernel's test of its timer fail. That of its ciphers takes half of a boot.
        // A serial port that is never busy looks like a stuck interrupt.
        let options =
            format!("console=ttyS0 quiet panic=-1 no_timer_check cryptomgr.notests noirqdebug{isolation}");
        qemu.words("-nodefaults -no-user-config -no-reboot -accel tcg -nic none")
            .args(["-m", &MEMORY_MEBIBYTES.to_string(), "-display", "none", "-serial", "file:console"])
            .words(clock)
            .words(results)
            .args(["-initrd", "initrd", "-append", &options, "-kernel"])
            .arg(kernel_image(kernel)?);
        let status = await_exit(qemu.current_dir(folder).stdin(Stdio::null()).spawn()?, self.timeout)?;
        ensure(status.success(), format!("QEMU failed ({status})"))
    }
}

fn collect(folder: &Path) -> Result<Folder> {
    output(Command::new("tar").words("-x --no-same-owner --touch -f disk").current_dir(folder))?;
    let status = fs::read_to_string(folder.join("status")).map_err(|_| "the guest stopped early")?;
    ensure(status.trim() == "0", format!("the script failed with status {}", status.trim()))?;
    Ok(Folder(folder.join("out")))
}
