//! CAN logs as a user meets them: `qsc probe`, `qsc init`, and the plans that those print.

use crate::harness::{Folder, QSC, example};

const LOG: &str = "\
(1700000000.000000) can0 100#401F0C8000820000
(1700000000.005000) can0 120#0F78
(1700000000.010000) can0 100#FFFFFEC001DC0500
(1700000000.012000) can1 100#0102
(1700000000.015000) can0 20000040#0000000000000000
(1700000000.020000) can0 100#0000000002000000
(1700000000.105000) can0 120#0379
";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("vehicle.dbc", example("vehicle.dbc"));
    folder.write("drive.log", LOG);
    folder
}

#[test]
fn the_sources_of_a_probe_are_admitted_as_they_are_pasted() {
    let folder = folder();
    let sources = folder.run(QSC, "probe vehicle.dbc").exits(0).stdout;
    assert!(
        sources.contains("# 0x100, 8 bytes, every 10 ms\n[source.Engine]")
            && sources.contains("degC; where Page is 0")
    );
    let sinks = ["Engine", "Gearbox", "FanCommand"]
        .map(|name| format!("[sink.{name}_out]\nfrom = '{name}'\nkind = 'discard'\n"));
    folder.qsc("check", &(sources + &sinks.concat()), "").exits(0);
    folder.run(QSC, "probe drive.log").exits(2).says(&["drive.log has no message"]);
}

#[test]
fn the_plans_of_init_decode_the_log() {
    let folder = folder();
    folder.run(QSC, "init drive.log --message Gear").exits(2).says(&["no message `Gear`"]);
    let decoded = folder.run(QSC, "init drive.log").exits(0).says(&["shorter than the DBC says"]).stdout;
    folder.remove("vehicle.dbc");
    let plain = folder.run(QSC, "init drive.log").exits(0).says(&["give --dbc FILE"]).stdout;
    folder.write("vehicle.dbc", example("vehicle.dbc"));
    let words = "source.words = { kind = 'can', path = 'drive.log', dbc = 'vehicle.dbc', message = 'Gearbox', class = 'step', \
                 columns = { Gear.labels = true, Oil = { type = 'f32', scale = 1.8, offset = 32 } } }
                 source.valid = { kind = 'can', path = 'drive.log', dbc = 'vehicle.dbc', message = 0x100, class = 'event', \
                 channel = 'can0', null_outside_range = true, columns = ['Speed'], offset = '-1700000000 s' }
                 sink.words_file = { from = 'words', kind = 'csv', path = 'words.csv' }
                 sink.valid_file = { from = 'valid', kind = 'csv', path = 'valid.csv' }\n";
    let executable = folder.build("crate", &[words, &decoded, &plain].concat(), &[]);
    folder.lint("crate");
    folder
        .run(executable, "--replay")
        .exits(3)
        .says(&["the logger has noted 1 bus-off event", "the frame has 2 bytes"]);
    for (name, wanted) in [
        (
            "Engine",
            "time,Speed,Torque,Page,Coolant,Boost\n*,1000.0,100.0,0,90,\n*.01,8191.875,-10.0,1,,1.5\n*.02,0.0,0.0,2,,\n",
        ),
        ("words", "time,Gear,Oil\n*.005,Reverse,176.0\n*.105,3,177.8\n"),
        ("valid", "time,Speed\n0,1000.0\n0.01,\n0.02,0.0\n"),
        ("frames_2", "time,id,extended,length,byte0,byte1\n*.012,256,false,2,1,2\n"),
    ] {
        assert_eq!(folder.read(&format!("{name}.csv")), wanted.replace('*', "1700000000"));
    }
    assert!(folder.read("frames.csv").contains(",288,false,2,15,120,,,,,,\n"));
}
