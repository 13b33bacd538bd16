//! The C compiler asserts each struct and number against the kernel's own header.

use std::io::Write;
use std::mem::offset_of;
use std::process::{Command, Stdio};

use super::*;
use crate::alsa::Format;

#[test]
fn layouts_and_numbers_are_those_of_the_header() {
    let mut checks = String::new();
    let mut check =
        |theirs: String, ours: usize| checks += &format!("_Static_assert({theirs} == {ours}, \"\");\n");
    macro_rules! layout {
        ($ours:ident = $theirs:ident { $($field:ident),* }) => {
            check(format!("sizeof(struct {})", stringify!($theirs)), size_of::<$ours>());
            $(check(format!("offsetof(struct {}, {})", stringify!($theirs), stringify!($field)), offset_of!($ours, $field));)*
        };
    }
    macro_rules! named {
        ($prefix:ident { $($name:ident),* }) => {
            $(check(format!("{}_{}", stringify!($prefix), stringify!($name)), $name as usize);)*
        };
    }
    layout!(Interval = snd_interval { min, max });
    layout!(
        HwParams =
            snd_pcm_hw_params { flags, masks, intervals, rmask, cmask, info, rate_num, rate_den, fifo_size }
    );
    layout!(
        SwParams = snd_pcm_sw_params {
            tstamp_mode,
            period_step,
            avail_min,
            start_threshold,
            stop_threshold,
            silence_threshold,
            silence_size,
            boundary,
            proto,
            tstamp_type
        }
    );
    layout!(Status = snd_pcm_status { state, trigger_tstamp, tstamp, appl_ptr, hw_ptr });
    named!(SNDRV_PCM_IOCTL {
        HW_REFINE,
        HW_PARAMS,
        HW_FREE,
        SW_PARAMS,
        STATUS,
        PREPARE,
        START,
        DROP,
        REWIND,
        FORWARD
    });
    named!(SNDRV_CTL_IOCTL { PCM_PREFER_SUBDEVICE });
    named!(SNDRV_PCM { ACCESS_RW_INTERLEAVED, STATE_RUNNING, TSTAMP_ENABLE, TSTAMP_TYPE_MONOTONIC });
    named!(SNDRV_PCM_HW {
        PARAM_ACCESS,
        PARAM_FORMAT,
        PARAM_FIRST_INTERVAL,
        PARAM_CHANNELS,
        PARAM_RATE,
        PARAM_PERIOD_SIZE,
        PARAM_PERIODS,
        PARAM_BUFFER_SIZE
    });
    check("SNDRV_PROTOCOL_VERSION(2, 0, 12)".into(), PROTOCOL as usize);
    for Format { number, name, storage, .. } in Format::ALL {
        let kind = if name == "f32" { "FLOAT".into() } else { format!("S{}", storage.bits) };
        let (packed, order) =
            (if storage.bytes == 3 { "3" } else { "" }, if storage.is_big_endian { "BE" } else { "LE" });
        check(format!("SNDRV_PCM_FORMAT_{kind}_{packed}{order}"), number as usize);
    }
    // A bit-field has no offset, so the program looks.
    let program = format!(
        "#include <stddef.h>\n#include <time.h>\n#include <sys/ioctl.h>\n#include <sound/asound.h>\n{checks}\
         int main(void) {{ union {{ struct snd_interval of; unsigned words[3]; }} it = {{ .words = {{ 0 }} }};
             it.of.integer = 1; return it.words[2] != {INTEGER}; }}"
    );
    let folder = tempfile::tempdir().unwrap();
    let built = folder.path().join("abi");
    let mut compiler =
        Command::new("cc").args(["-xc", "-", "-o"]).arg(&built).stdin(Stdio::piped()).spawn().unwrap();
    compiler.stdin.take().unwrap().write_all(program.as_bytes()).unwrap();
    assert!(compiler.wait().unwrap().success() && Command::new(built).status().unwrap().success());
}
