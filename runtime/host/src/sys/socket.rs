//! The options of sockets, and receiving with the kernel's timestamp.
#![allow(unsafe_code)]

use std::io;
use std::mem::zeroed;
use std::os::fd::{AsFd, AsRawFd};

use libc::{SOL_SOCKET, socklen_t};
use qsc_core::Time;
use rustix::net::sockopt;

use super::check;

/// The user at the other end of a socket, if that is this one or root.
pub fn trusted_user(socket: &impl AsFd) -> Option<u32> {
    let user = sockopt::socket_peercred(socket).ok()?.uid;
    (user.is_root() || user == rustix::process::geteuid()).then(|| user.as_raw())
}

/// Asks for buffers of `bytes`. Without the right to go beyond the system's limit, it gets that.
pub fn enlarge(socket: &impl AsFd, bytes: usize) {
    let _ = sockopt::set_socket_recv_buffer_size_force(socket, bytes)
        .or_else(|_| sockopt::set_socket_recv_buffer_size(socket, bytes));
    let _ = sockopt::set_socket_send_buffer_size_force(socket, bytes)
        .or_else(|_| sockopt::set_socket_send_buffer_size(socket, bytes));
}

/// Has the kernel note when each message arrives.
pub fn stamp_arrivals(socket: &impl AsFd) -> io::Result<()> {
    let (socket, on) = (socket.as_fd().as_raw_fd(), 1_i32);
    // SAFETY: `on` is valid for a read of four bytes.
    check(unsafe { libc::setsockopt(socket, SOL_SOCKET, libc::SO_TIMESTAMPNS, (&raw const on).cast(), 4) })
        .map(drop)
}

/// The datagrams that the kernel has dropped since the socket was made. It wraps around.
pub fn drops(socket: &impl AsFd) -> io::Result<u32> {
    let mut counts = [0_u32; libc::SK_MEMINFO_DROPS as usize + 1];
    let (socket, mut size) = (socket.as_fd().as_raw_fd(), size_of_val(&counts) as socklen_t);
    // SAFETY: `counts` is valid for a write of `size` bytes.
    check(unsafe {
        libc::getsockopt(socket, SOL_SOCKET, libc::SO_MEMINFO, counts.as_mut_ptr().cast(), &mut size)
    })?;
    Ok(counts[libc::SK_MEMINFO_DROPS as usize])
}

/// Takes a message if one is there. Returns its length, and when it arrived by the system's clock.
pub fn receive(socket: &impl AsFd, buffer: &mut [u8]) -> io::Result<Option<(usize, Option<Time>)>> {
    /// All that is asked for beside a message.
    #[repr(C)]
    struct Control(libc::cmsghdr, libc::timespec);
    // SAFETY: zeros are valid for both.
    let (mut header, mut control): (libc::msghdr, Control) = unsafe { (zeroed(), zeroed()) };
    let mut place = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    (header.msg_iov, header.msg_iovlen) = (&raw mut place, 1);
    (header.msg_control, header.msg_controllen) = ((&raw mut control).cast(), size_of::<Control>() as _);
    let length = loop {
        // SAFETY: `header` points at `buffer` and `control`, with their lengths.
        match check(unsafe { libc::recvmsg(socket.as_fd().as_raw_fd(), &mut header, libc::MSG_DONTWAIT) }) {
            Ok(length) => break length as usize,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
            // A peer that has closed is told of once, ahead of what it had sent.
            Err(error)
                if matches!(error.kind(), io::ErrorKind::ConnectionReset | io::ErrorKind::Interrupted) => {}
            Err(error) => return Err(error),
        }
    };
    let Control(head, stamp) = control;
    let is_stamped = head.cmsg_type == libc::SCM_TIMESTAMPNS;
    Ok(Some((length, is_stamped.then(|| Time(stamp.tv_sec * 1_000_000_000 + stamp.tv_nsec)))))
}

/// Keeps a static C library to /etc/hosts and DNS. For anything else that nsswitch.conf names, it
/// would load libraries of the machine, which need not fit it. Call it before any other thread runs.
pub fn use_built_in_resolvers() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        unsafe extern "C" {
            fn __nss_configure_lookup(
                database: *const libc::c_char,
                services: *const libc::c_char,
            ) -> libc::c_int;
        }
        // SAFETY: both texts are static, and end in a zero.
        unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
    }
}
