use std::fs;

use super::*;

fn device(attributes: &[(&str, &str)]) -> (tempfile::TempDir, Device) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in attributes {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    }
    let device = Device { folder: folder.path().into(), inode: 0, name: "made up".into() };
    (folder, device)
}

#[test]
fn a_channel_takes_its_own_scale_and_offset_before_those_that_it_shares() {
    let (_folder, device) = device(&[
        ("in_voltage0_raw", "10"),
        ("in_voltage1_raw", "10"),
        ("in_voltage1_scale", "0.250000000"),
        ("in_voltage0-voltage1_raw", "-10"),
        ("in_voltage_scale", "2"),
        ("in_voltage_offset", "-4"),
        ("in_voltage-voltage_scale", "3"),
        ("in_temp_object_raw", "10"),
        ("in_temp_offset", "-0.5"),
        ("in_pressure_raw", "10"),
        ("in_pressure_input", "101.3"),
        ("out_voltage0_raw", "0"),
    ]);
    let values: Vec<_> =
        device.polled().iter().map(|name| device.channel(name).read(&device).unwrap()).collect();
    assert_eq!(values, [101.3, 9.5, 12.0, -30.0, 1.5]);
}

/// The compiler lays the struct out as a driver's is.
#[test]
fn a_scan_is_laid_out_as_a_struct_of_c() {
    #[repr(C)]
    struct Scan(u8, i32, u16, i64);
    let elements = [
        ("count", "0", "le:u8/8>>0", "1"),
        ("unused", "1", "le:s16/16X4>>0", "0"),
        ("voltage2", "2", "be:s24/32>>8", "1"),
        ("accel_x", "10", "le:u10/16>>2", "1"),
        ("timestamp", "11", "le:s64/64>>0", "1"),
    ];
    let files = elements.map(|(name, index, ty, state)| {
        [("index", index), ("type", ty), ("en", state)]
            .map(|(what, text)| (format!("scan_elements/in_{name}_{what}"), text))
    });
    let files: Vec<_> = files.as_flattened().iter().map(|(name, text)| (&name[..], *text)).collect();
    let (_folder, device) = device(&[&files[..], &[("in_accel_scale", "0.5")]].concat());
    let mut scan = [0xff; size_of::<Scan>()];
    let mut put = |place: usize, bytes: &[u8]| scan[place..][..bytes.len()].copy_from_slice(bytes);
    put(std::mem::offset_of!(Scan, 0), &[200]);
    put(std::mem::offset_of!(Scan, 1), &(-70_000_i32 << 8 | 0x55).to_be_bytes());
    put(std::mem::offset_of!(Scan, 2), &(0xf003_u16 | 601 << 2).to_le_bytes());
    put(std::mem::offset_of!(Scan, 3), &1_800_000_000_123_456_789_i64.to_le_bytes());
    let layout = device.layout(&["accel_x", "count", "voltage2"]).unwrap();
    assert_eq!((layout.bytes, layout.time(&scan)), (scan.len(), 1_800_000_000_123_456_789));
    assert_eq!(Vec::from_iter(layout.values(&scan)), [300.5, 200.0, -70_000.0]);
}

#[test]
fn a_type_that_is_no_single_number_is_refused() {
    for text in [
        "le:s16/16X4>>0",
        "le:s12/16>>5",
        "le:u64/64>>0",
        "le:s0/8>>0",
        "le:s24/24>>0",
        "le:f32/32>>0",
        "le:",
        "",
    ] {
        assert_eq!(scan::storage(text), None, "{text}");
    }
}

#[test]
fn a_device_without_a_trigger_is_set_to_the_rate() {
    let (_folder, device) = device(&[
        ("scan_elements/in_accel_x_en", "0"),
        ("scan_elements/in_accel_x_index", "0"),
        ("scan_elements/in_accel_x_type", "le:s16/16>>0"),
        ("scan_elements/in_accel_y_en", "1"),
        ("scan_elements/in_timestamp_en", "0"),
        ("scan_elements/in_timestamp_index", "2"),
        ("scan_elements/in_timestamp_type", "le:s64/64>>0"),
        ("sampling_frequency", "12.500000"),
        ("current_timestamp_clock", "realtime"),
        ("buffer/enable", "1"),
        ("buffer/length", "2"),
        ("buffer/watermark", "32"),
    ]);
    let request = Request { channels: &["accel_x"], attributes: &[], hertz: 104.0 };
    assert_eq!(device.start_scans(&request, None, 256).unwrap().bytes, 16);
    let set = [
        "sampling_frequency",
        "current_timestamp_clock",
        "buffer/length",
        "buffer/watermark",
        "buffer/enable",
    ];
    assert_eq!(set.map(|attribute| device.get(attribute).unwrap()), ["104", "monotonic", "256", "1", "1"]);
    assert!(
        device.start_scans(&request, Some("timer"), 256).is_err_and(|why| why.contains("takes no trigger"))
    );
}
