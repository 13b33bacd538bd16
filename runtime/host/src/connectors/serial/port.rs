//! Opens a serial port, and sets it to pass bytes on as they are.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;

use rustix::termios::{self, ControlModes, InputModes, OptionalActions, QueueSelector, Termios};

use super::Port;

#[derive(Clone, Copy, PartialEq)]
pub enum Parity {
    None,
    Even,
    Odd,
}

/// The lock keeps out other runs, and terminal programs that ask for it too.
pub fn open(path: &str, settings: &Port) -> io::Result<File> {
    let port =
        File::options().read(true).write(true).custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK).open(path)?;
    port.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => ErrorKind::ResourceBusy.into(),
        TryLockError::Error(error) => error,
    })?;
    configure(&port, settings)?;
    let _ = termios::tcflush(&port, QueueSelector::IFlush);
    Ok(port)
}

/// Returns whether that has changed how characters are framed.
pub fn configure(port: &File, settings: &Port) -> io::Result<bool> {
    let Port { baud, data_bits, parity, stop_bits, marks_errors, .. } = *settings;
    let before = termios::tcgetattr(port)?;
    let mut wanted = before.clone();
    wanted.make_raw();
    // Nothing is sent to stop the flow.
    wanted.input_modes =
        if marks_errors { InputModes::INPCK | InputModes::PARMRK } else { InputModes::empty() };
    wanted.control_modes = ControlModes::CREAD | ControlModes::CLOCAL | ControlModes::HUPCL;
    wanted.control_modes |= if data_bits == 7 { ControlModes::CS7 } else { ControlModes::CS8 };
    wanted.control_modes.set(ControlModes::PARENB, parity != Parity::None);
    wanted.control_modes.set(ControlModes::PARODD, parity == Parity::Odd);
    wanted.control_modes.set(ControlModes::CSTOPB, stop_bits == 2);
    wanted.set_speed(baud)?;
    termios::tcsetattr(port, OptionalActions::Now, &wanted)?;
    // A driver takes the nearest rate that it has, and says nothing.
    let granted = termios::tcgetattr(port)?;
    if granted.output_speed().abs_diff(baud) > baud / 40 {
        return Err(io::Error::other(format!(
            "it runs at {} baud in place of {baud}",
            granted.output_speed()
        )));
    }
    let framing =
        |settings: &Termios| (settings.output_speed(), settings.control_modes, settings.input_modes);
    Ok(framing(&before) != framing(&granted))
}

/// How often the UART or the driver has had no room for a character. Not every driver counts that.
#[allow(unsafe_code)]
pub fn overruns(port: &File) -> Option<u32> {
    // `struct serial_icounter_struct` of linux/serial.h, and the places of `overrun` and `buf_overrun` in it.
    let (mut counters, places) = ([0_u32; 20], [7, 10]);
    // SAFETY: the call writes one such struct, which is 20 `int`.
    let result = unsafe { libc::ioctl(port.as_raw_fd(), libc::TIOCGICOUNT, counters.as_mut_ptr()) };
    (result == 0).then(|| counters[places[0]].wrapping_add(counters[places[1]]))
}

pub fn explain(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound => {
            "it does not exist; plug it in, or see `ls /dev/serial/by-id` for the ports".into()
        }
        ErrorKind::PermissionDenied => "it is forbidden to this user, who needs the group `dialout`".into(),
        ErrorKind::ResourceBusy => "another program has it; close that".into(),
        _ if error.raw_os_error() == Some(libc::ENOTTY) => {
            "it is no serial port; for a file in its place, use --input or --output".into()
        }
        _ => error.to_string(),
    }
}
