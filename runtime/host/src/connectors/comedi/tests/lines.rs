//! Lines that several runs want, or that share a direction.

use qsc_comedi::{Claim, Driver, Kernel};

use super::*;

fn digital(number: u32) -> Channel {
    Channel::digital(2, Kind::DigitalIo, number)
}

fn read(model: &Model, number: u32) -> Result<Rig, String> {
    Rig::new(model, plan_of([digital(number); 2], None), MS)
}

fn i8255() -> Model {
    let model = Model::new();
    model.state().ports = vec![0..8, 8..16, 16..20, 20..24];
    model
}

#[test]
fn a_second_run_writes_nothing_to_a_board_whose_line_the_first_drives() {
    let (model, volts) = (Model::new(), |number| line(analog(1, number, 0xffff), 0.0));
    let first = secure(&model, vec![volts(1), line(digital(3), 1.0)]).unwrap();
    let before = model.state().writes.len();
    for lines in [vec![volts(0), volts(1)], vec![line(digital(3), 0.0)]] {
        assert!(secure(&model.open(1), lines).err().unwrap().contains("in use by another run"));
    }
    assert!(read(&model.open(2), 3).err().unwrap().contains("in use by another run"));
    let state = model.state();
    assert_eq!((state.writes.len(), state.lines, state.outputs), (before, 1 << 3, 1 << 3));
    drop(state);
    secure(&model.open(3), vec![line(digital(4), 0.0)]).unwrap();
    first.release();
    secure(&model.open(4), vec![volts(1)]).unwrap();
}

#[test]
fn the_kernel_keeps_claims_apart_until_their_device_is_closed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let kernel = |file| Kernel { file, now: || 0 };
    let [first, second] = [(); 2].map(|()| kernel(file.reopen().unwrap()));
    assert!(first.claim(1, 7, Claim::Drive).unwrap() && first.claim(2, 0, Claim::Read).unwrap());
    let wishes = [
        (1, 7, Claim::Read),
        (2, 0, Claim::Drive),
        (2, 0, Claim::Read),
        (1, 6, Claim::Drive),
        (2, 7, Claim::Drive),
    ];
    let granted = wishes.map(|(subdevice, line, claim)| second.claim(subdevice, line, claim).unwrap());
    assert_eq!(granted, [false, false, true, true, true]);
    // As after a hand-over.
    let inherited = kernel(first.file.try_clone().unwrap());
    drop(first);
    assert!(second.is_claimed(1, 7).unwrap() && !inherited.is_claimed(1, 7).unwrap());
    assert!(inherited.claim(1, 7, Claim::None).unwrap() && !second.is_claimed(1, 7).unwrap());
}

#[test]
fn a_line_never_turns_another_of_its_port_that_is_in_use() {
    let model = i8255();
    secure(&model, vec![line(digital(17), 1.0)]).unwrap();
    let message = read(&model.open(1), 19).err().unwrap();
    assert!(
        message.contains("line 19 of subdevice 2 an input") && message.contains("with line 17"),
        "{message}"
    );
    read(&model.open(2), 20).unwrap();
    let message = secure(&model.open(3), vec![line(digital(23), 1.0)]).err().unwrap();
    assert!(message.contains("with line 20, which is in use as an input"), "{message}");
    let state = model.state();
    assert_eq!((state.outputs, state.lines & state.outputs), (0xf << 16, 1 << 17));
}

#[test]
fn outputs_keep_their_levels_when_another_port_is_turned() {
    let model = i8255();
    model.state().outputs = 0xff00;
    let driven = secure(&model, vec![line(digital(0), 1.0), line(digital(1), 0.0)]).unwrap();
    driven.set(1, 1.0).unwrap();
    read(&model.open(1), 8).unwrap();
    secure(&model.open(2), vec![line(digital(16), 1.0)]).unwrap();
    let state = model.state();
    assert_eq!((state.outputs, state.lines), (0xf_00ff, 0x1_0003));
}
