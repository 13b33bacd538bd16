//! A socket that hears all data frames of a CAN interface.

#![allow(unsafe_code, reason = "only `libc` has the options and the address of such a socket")]

use std::fs::File;
use std::io;
use std::num::NonZero;
use std::os::fd::AsRawFd;

use rustix::net::{AddressFamily, Protocol, SocketFlags, SocketType, netdevice, socket_with};

/// Each read gives a `can_frame` or a `canfd_frame`.
pub fn listen(interface: &str) -> io::Result<File> {
    let raw = NonZero::new(libc::CAN_RAW as u32).map(Protocol::from_raw);
    let socket = socket_with(AddressFamily::CAN, SocketType::RAW, SocketFlags::CLOEXEC, raw)?;
    let (index, on, number) = (netdevice::name_to_index(&socket, interface)?, 1_i32, socket.as_raw_fd());
    // SAFETY: zeros are a valid address, and it and `on` are valid for reads of the sizes that go with them.
    let has_failed = unsafe {
        let address = libc::sockaddr_can {
            can_family: libc::AF_CAN as _,
            can_ifindex: index as _,
            ..std::mem::zeroed()
        };
        libc::setsockopt(number, libc::SOL_CAN_RAW, libc::CAN_RAW_FD_FRAMES, (&raw const on).cast(), 4) < 0
            || libc::bind(number, (&raw const address).cast(), size_of_val(&address) as _) < 0
    };
    if has_failed { Err(io::Error::last_os_error()) } else { Ok(socket.into()) }
}
