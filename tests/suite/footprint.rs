//! What admission counts of a microcontroller's memory and flash. The system test `footprint` has the real sizes.

use serde_json::Value;

use crate::harness::{Folder, Json, admitted, check};
use crate::negotiation::{offers, only};

fn plan(limits: &str, delays: [&str; 2]) -> String {
    let [near, far] = delays;
    format!(
        "target = {{ platform = 'cortex-m4f', clock = '168 MHz'{limits} }}
        source.a = {{ kind = 'port', rate = '4 kHz', class = 'continuous', columns.x = 'f32' }}
        source.b = {{ kind = 'port', rate = '4 kHz', class = 'continuous', columns.x = 'f32' }}
        stream.slow = {{ from = 'b', resample = '3 kHz', taps = 64 }}
        sink.near = {{ from = 'a', kind = 'port', qos.max_delay = '{near}' }}
        sink.far = {{ from = 'slow', kind = 'port', qos.max_delay = '{far}' }}\n"
    )
}

const DELAYS: [&str; 2] = ["3 ms", "100 ms"];

#[test]
fn the_tasks_nest_on_one_stack_and_taps_lie_in_flash() {
    let report = admitted(check(&plan("", DELAYS)));
    let sum = |parts: &Value| parts.as_object().unwrap().values().map(Json::integer).sum::<u64>();
    assert_eq!(
        [sum(&report["memory"]), sum(&report["flash"])],
        ["memory_bytes", "flash_bytes"].map(|key| report[key].integer())
    );
    let taps = report["flash"]["constants_bytes"].integer();
    assert!(taps >= 3 * 63 * 4 && report["memory"]["states_bytes"].integer() < taps, "{}", report["memory"]);
    // Eight words and the 18 of the FPU, for each task and for an interrupt that pushes.
    let (tasks, frame) = (report["tasks"].list(), 4 * (8 + 18));
    let nested = tasks.iter().map(|task| task["stack_bytes"].integer() + frame).sum::<u64>() + frame;
    assert!(tasks.len() == 2 && report["stack"]["nested_bytes"].integer() > nested);
    let deepest = ["nested_bytes", "start_bytes"].map(|key| report["stack"][key].integer()).into_iter().max();
    assert_eq!(report["memory"]["stacks_bytes"].as_u64(), deepest);

    let folder = Folder::new();
    folder
        .qsc("generate", &plan("", DELAYS), "--out crate")
        .exits(0)
        .says(&["as the tasks nest", "\nflash "]);
    let header = folder.read("crate/include/plan.h");
    for task in tasks {
        let line =
            format!("PLAN_{}_STACK_BYTES {}\n", task["name"].text().to_uppercase(), task["stack_bytes"]);
        assert!(header.contains(&line), "{line}");
    }
}

#[test]
fn too_little_of_either_is_rejected_with_the_size_that_would_do() {
    for key in ["memory", "flash"] {
        let small = plan(&format!(", {key} = '4 KiB'"), DELAYS);
        assert_eq!(check(&small)["violations"][0]["constraint"], key);
        assert!(only(&offers(&small), key)["value"].text().ends_with(" KiB"));
    }
    assert_eq!(offers(&plan(", memory = '4 KiB', flash = '4 KiB'", DELAYS))[0].len(), 2);
}
