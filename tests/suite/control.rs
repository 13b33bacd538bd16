//! Machines, and loops that are closed through plants.

use crate::harness::{Folder, Json, assert_has, assert_near, check, example, sinks};

#[test]
fn the_motor_settles_at_a_short_delay_and_swings_at_a_long_one() {
    let (folder, quick) = (Folder::new(), example("motor-speed.toml"));
    let slow = quick.replace("max_delay = \"2 ms\"", "max_delay = \"50 ms\"");
    assert_has(&folder.test(&quick, "").exits(0).stdout, &["2 triggers", "1 run: 2 pass"]);
    assert_has(&folder.test(&slow, "").exits(1).stdout, &["1 run: 2 fail"]);
    let drive = &check(&slow)["sinks"]["drive"];
    assert_near(
        &drive["dead_time_s"],
        drive["delay_s"].number() + 5e-4 + drive["inconsistency_s"].number(),
        1e-9,
    );
}

#[test]
fn the_fatigue_test_counts_its_cycles_and_aborts_on_overload() {
    let (folder, plan) = (Folder::new(), example("fatigue-test.toml"));
    let results = folder.test(&plan, "--json --param cycles=3 --duration 20s").exits(0).json();
    assert_eq!(results["results"].item("require", "load_is_held")["triggers"], 3);
    let results = folder.test(&plan, "--json --param stiffness=1.6 --duration 5s").exits(1).json();
    // The demand rises by 50 kN in a second from 0.5 s on, and the force is 50 ms and the delay behind.
    let aborted = &results["results"].item("require", "finishes")["violations"][0];
    assert_near(
        &aborted["time_s"],
        0.5 + 60.0 / 80.0 + 0.05 + check(&plan)["sinks"]["actuator"]["delay_s"].number(),
        3e-3,
    );
}

#[test]
fn a_plant_gets_what_an_output_would_give_after_the_delay_bound() {
    let plan = "
        source.orders = { kind = 'csv', path = 'orders.csv', rate = '100 Hz', class = 'step', columns.level = 'f64' }
        [source.tank]
        kind = 'csv'
        path = 'absent.csv'
        rate = '1 kHz'
        class = 'continuous'
        columns = { seen = { type = 'f64', scale = 4 }, lag = 'f64' }
        [sink.valve]
        from = 'orders'
        kind = 'comedi'
        device = '/dev/comedi0'
        board = 'comedi-test'
        columns.level = { channel = 0, range = '±10 V', limits = [0, 5], safe = 1 }
        constant_delay = false
        qos.max_delay = '25 ms'
        [plant.tank]
        from = 'valve'
        columns = { seen = 'level', lag = 'lti(level - 1, [1], [0.01, 1])' }
        "
    .to_owned()
        + &sinks(["tank"]);
    let (folder, delay) = (Folder::new(), check(&plan)["sinks"]["valve"]["delay_s"].number());
    let executable = folder.build("crate", &plan, &[]);
    folder.lint("crate");
    folder.write("orders.csv", "level\n3\n9\nNA\n2\n2\n2\n2\n2\n");
    folder.run(&executable, "--plant").exits(0).says(&["drives nothing"]);
    let rows = folder.numbers("tank");
    assert_eq!((rows.len(), delay > 0.01), (71, true));
    let changes = [(0.0, 2.0), (0.01, 2.0), (0.02, -4.0), (0.03, 1.0)];
    for row in rows {
        let arrived =
            || changes.iter().map(|(time, by)| (row[0] - time - delay, by)).filter(|(age, _)| *age >= 0.0);
        assert_eq!(row[1], 1.0 + arrived().map(|(_, by)| by).sum::<f64>(), "{row:?}");
        let lag: f64 = arrived().map(|(age, by)| by * (1.0 - (-age / 0.01).exp())).sum();
        assert!((row[2] - lag).abs() < 1e-9, "{row:?}, {lag}");
    }
    folder.run(&executable, "--plant --rehearse").exits(2);
    folder.run(&executable, "--replay").exits(1).says(&["absent.csv"]);
}

#[test]
fn among_steps_a_transition_is_taken_when_it_is_due() {
    let plan = "
        [source.door]
        kind = 'csv'
        path = 'door.csv'
        rate = '10 Hz'
        class = 'step'
        time = { column = 't', unit = 's' }
        columns.open = 'bool'
        [stream.lamp]
        from = 'door'
        machine.initial = 'dark'
        machine.transitions = [
          { from = '*', to = 'lit', when = 'open' },
          { from = 'lit', to = 'dim', when = \"NOT once(open, '1 s')\" },
          { from = 'dim', to = 'dark', after = '250 ms' },
        ]
        machine.select.times = \"entries('lit')\"
        "
    .to_owned()
        + &sinks(["lamp"]);
    let folder = Folder::new();
    let executable = folder.build("crate", &plan, &[]);
    folder.lint("crate");
    folder.write("door.csv", "t,open\n0,false\n1,true\n2,false\n9,true\n");
    folder.run(&executable, "--replay").exits(0);
    let rows =
        "0,false,dark,0\n1,true,lit,1\n2,false,lit,1\n3,false,dim,1\n3.25,false,dark,1\n9,true,lit,2\n";
    assert_eq!(folder.csv("lamp"), format!("time,open,state,times\n{rows}"));
}
