//! A plan gives the same bytes with AVX-512, whether this processor has it or not. QEMU does not
//! emulate those instructions, so Bochs boots the guest, from a CD.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use super::System;
use super::debian::Unpacked;
use super::portable::{FLAGS, INPUTS, Native, SINKS};
use super::vm::{archive, await_exit, copy, kernel_image};
use crate::checkout::{Result, Words, ensure, output};

const PACKAGES: [&str; 8] = [
    "bochs",
    "bochs-term",
    "bochsbios",
    "vgabios",
    "busybox-static",
    "isolinux",
    "syslinux-common",
    "xorriso",
];
/// Linux turns the vector registers off if it sees the sizes that Bochs gives for the compact forms of `xsave`.
const LOADER: &str = "default guest\nlabel guest\nkernel vmlinuz\nappend initrd=initrd console=ttyS0,115200 \
    quiet no_timer_check mitigations=off cryptomgr.notests clearcpuid=xsaves,xsavec,pku,fsrm,rdpid\n";
const VERDICT: &str = "every sink is the same";

/// The guest's only process.
fn init() -> String {
    let comparisons = SINKS.map(|sink| format!("cmp {sink}.csv ../native/{sink}.csv")).join(" && ");
    format!(
        "#!/bin/busybox sh\n/bin/busybox --install -s /bin\nmkdir /proc /out\nmount -t proc proc /proc\ncd /out\n\
        /plan {} && grep '\"simd\": *\"avx512\"' report.json && {comparisons} && echo {VERDICT}\nsleep 1\npoweroff -f\n",
        FLAGS.join(" ")
    )
}

/// Writes `boot.iso` to the scenario's folder.
fn burn(system: &System, tools: &Unpacked, executable: &Path) -> Result<()> {
    let (root, disc) = (system.folder.join("root"), system.folder.join("disc"));
    copy(&tools.find("bin/busybox")?, &root.join("bin/busybox"))?;
    copy(executable, &root.join("plan"))?;
    let outputs = SINKS.map(|sink| format!("native/{sink}.csv"));
    for name in outputs.iter().map(String::as_str).chain(INPUTS) {
        copy(&system.folder.join(name), &root.join(name))?;
    }
    fs::write(root.join("init"), init())?;
    fs::set_permissions(root.join("init"), fs::Permissions::from_mode(0o755))?;
    archive(&root)?;
    copy(&system.folder.join("initrd"), &disc.join("initrd"))?;
    // The other kernels are compressed harder, and take over a minute to unpack themselves.
    let kernel =
        Unpacked::kernel(system.tools.join("cloud-kernel"), "linux-image-cloud-amd64", &["*/vmlinuz*"])?;
    copy(&kernel_image(&kernel)?, &disc.join("vmlinuz"))?;
    copy(&tools.find("lib/ISOLINUX/isolinux.bin")?, &disc.join("isolinux.bin"))?;
    copy(&tools.find("lib/syslinux/modules/bios/ldlinux.c32")?, &disc.join("ldlinux.c32"))?;
    fs::write(disc.join("isolinux.cfg"), LOADER)?;
    let flags =
        "-as mkisofs -o boot.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table disc";
    output(tools.command("xorriso")?.words(flags).current_dir(&system.folder)).map(drop)
}

fn boot(system: &System, tools: &Unpacked) -> Result<()> {
    copy(&tools.find("share/bochs/BIOS-bochs-latest")?, &system.folder.join("bios"))?;
    copy(&tools.find("share/vgabios/vgabios.bin")?, &system.folder.join("vgabios"))?;
    system.folder.write("bochsrc", include_str!("../../system/bochsrc"))?;
    // Debian's build starts in its debugger.
    system.folder.write("debugger", "continue\n")?;
    let mut bochs = tools.command("bochs-bin")?;
    bochs.words("-q -f bochsrc -rc debugger").current_dir(&system.folder);
    bochs.env("LTDL_LIBRARY_PATH", tools.find("lib/x86_64-linux-gnu/bochs/plugins")?).env("TERM", "vt100");
    let screen = fs::File::create(system.folder.join("screen"))?;
    bochs.stdin(Stdio::null()).stdout(screen.try_clone()?).stderr(screen);
    // It exits with 1 when the guest powers off, so only the console tells.
    await_exit(bochs.spawn()?, Duration::from_secs(400)).map(drop)
}

pub fn matches(system: &System) -> Result<()> {
    let tools = Unpacked::programs(system.tools.join("bochs"), &PACKAGES, &[])?;
    burn(system, &tools, &Native::replay(system)?.executable)?;
    boot(system, &tools)?;
    let console = fs::read(system.folder.join("console")).unwrap_or_default();
    let console = String::from_utf8_lossy(&console);
    ensure(console.contains(VERDICT), format!("the guest found a difference, or ended early:\n{console}"))
}
