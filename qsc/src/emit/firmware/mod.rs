//! The crate of a plan that is built as firmware: its library, and a program on RTIC for the MPS2 board.

mod app;
mod statics;

use proc_macro2::Ident;
use quote::quote;
use serde_json::json;

use super::dependencies::Dependencies;
use super::library::{C_FEATURE, Interface};
use super::{Emitter, File, package};
use crate::analysis::Analysis;
use crate::diagnostic::{At, printable};
use crate::ir::StepId;
use crate::rust::{MARKER, Module, ident};
use crate::schedule::board::Board;
use crate::schedule::loops;
use crate::units::Bytes;

pub const TRIPLE: &str = "thumbv7em-none-eabihf";
/// The script is that of `cortex-m-rt`, which includes the two below.
pub const LINK_FLAG: &str = "-Clink-arg=-Tlink.x";

const MANIFEST: &str = include_str!("../../../templates/firmware/manifest.hbs");
const TEMPLATES: [(&str, &str); 3] = [
    (".cargo/config.toml", include_str!("../../../templates/firmware/cargo-config.hbs")),
    ("memory.x", include_str!("../../../templates/firmware/memory.hbs")),
    ("device.x", include_str!("../../../templates/firmware/device.hbs")),
];
const BOARD_FEATURE: &str = "mps2";
/// The size of each of the board's two memories.
const SRAM: u64 = 4 << 20;
/// Enough to say that it has overflowed. With less room than that, linking fails.
const LEAST_STACK: u64 = 512;
/// The number of the interrupt that releases the tasks.
const ALARM: usize = 9;

fn vector(number: usize) -> String {
    if number == ALARM { "TIMER1".into() } else { format!("IRQ{number}") }
}

/// What the generators of `main.rs` work from.
struct Program<'a> {
    emitter: &'a Emitter<'a>,
    analysis: &'a Analysis,
    interface: &'a Interface,
    board: Board<'a>,
    /// For each task, in the order of its turn.
    steps: Vec<Vec<StepId>>,
}

impl Program<'_> {
    /// The name of a static of a task.
    fn of_task(&self, task: usize, suffix: &str) -> Ident {
        ident(&format!("{}_{suffix}", self.interface.tasks[task].name.to_string().to_uppercase()))
    }

    fn main(&self, name: &str) -> Module {
        let about =
            format!(" The firmware of the plan `{}`, for Arm's MPS2 board with AN386.", printable(name));
        let items = self.statics().into_iter().chain(self.senders()).chain([self.app()]).collect();
        let types =
            ["Clock", "Fill", "Firmware", "Outbox", "Releases", "Step", "Task", "Timing", "Turns", "mps2"];
        Module::new(quote!(#![doc = #about] #![no_std] #![no_main]), items)
            .importing(quote!(core::sync::atomic), ["AtomicU8"])
            .importing(quote!(qsc_bare), ["Output"])
            .importing(quote!(qsc_board), types)
            .importing(quote!(qsc_board::line), ["Value"])
    }
}

/// `description` is the admission report with the plan's text.
pub fn generate(name: &str, description: String, analysis: &Analysis, board: Board) -> Vec<File> {
    let (emitter, interface) = (Emitter::new(analysis), Interface::new(name, analysis));
    let mut steps = vec![Vec::new(); analysis.schedule.tasks.len()];
    loops::divide(&analysis.circuit, &analysis.schedule)
        .into_iter()
        .for_each(|each| steps[each.task].extend(each.steps));
    let size = |limit: &Option<At<Bytes>>| limit.as_ref().map_or(SRAM, |limit| limit.value.0.min(SRAM));
    let sizes = [&board.chip.flash, &analysis.plan.target.memory].map(size);
    let library = emitter.library_sources(name, &interface);
    let program = Program { emitter: &emitter, analysis, interface: &interface, board, steps };
    let mut files = packaged(name, library, program.main(name), sizes);
    files.push(File { path: "description.txt".into(), text: description });
    files
}

/// Firmware that only measures the plan, and prints its profile on the console. It has all of the board's memory.
pub fn calibration(name: &str, analysis: &Analysis) -> Vec<File> {
    let app = quote! {
        #[rtic::app(device = qsc_board::mps2, peripherals = false)]
        mod app {
            #[shared]
            struct Shared {}
            #[local]
            struct Local {}
            #[init]
            fn init(_: init::Context) -> (Shared, Local) { qsc_board::mps2::measure(plan::calibrate) }
        }
    };
    let main = Module::new(
        quote!(#![doc = " Measures the plan on Arm's MPS2 board."] #![no_std] #![no_main]),
        vec![app],
    );
    packaged(
        name,
        Emitter::new(analysis).library_sources(name, &Interface::new(name, analysis)),
        main,
        [SRAM; 2],
    )
}

/// The `files` of a library, with `main` and all that links them.
fn packaged(name: &str, mut files: Vec<File>, main: Module, [flash, memory]: [u64; 2]) -> Vec<File> {
    let values = json!({
        "marker": MARKER,
        "triple": TRIPLE,
        "link_flag": LINK_FLAG,
        "flash": flash,
        "memory": memory,
        "least_stack": LEAST_STACK,
        "vectors": Vec::from_iter((0..32).map(vector)),
    });
    files.push(File { path: "src/main.rs".into(), text: main.print() });
    files.extend(
        TEMPLATES
            .map(|(path, template)| File { path: path.into(), text: package::render(template, &values) }),
    );
    let (version, dependencies) = (package::version(&files), Dependencies::of_firmware());
    let package = Some(package::package_name(name))
        .map(|name| if dependencies.has(&name) { name + "-plan" } else { name });
    let manifest = (MANIFEST, json!({ "c_feature": C_FEATURE, "board_feature": BOARD_FEATURE }));
    files.extend(package::bare(
        &package.unwrap_or_default(),
        &version,
        manifest,
        dependencies,
        (&[BOARD_FEATURE], &["rtic"]),
    ));
    files
}
