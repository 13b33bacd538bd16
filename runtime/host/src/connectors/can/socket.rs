//! The calls on a raw CAN socket, which only `libc` has.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::mem::zeroed;
use std::os::fd::AsRawFd;

use libc::{SOL_CAN_RAW, c_int, socklen_t};
use qsc_core::Time;
use qsc_formats::can::{Filter, Frame};
use rustix::net::{AddressFamily, Protocol, SocketFlags, SocketType, socket_with};

use crate::sys;

/// The size of a `canfd_frame`, and so the MTU of an interface that carries those.
pub const FD_BYTES: usize = Frame::HEADER + Frame::LONGEST;
/// The frames of one call.
pub const BATCH: usize = 64;
/// Every class of error frames but lost arbitration, which is no fault.
const ERRORS: u32 = libc::CAN_ERR_MASK & !0x02;

/// A frame as the kernel gives it, and when it came by the system's clock.
#[derive(Clone, Copy)]
pub struct Stamped {
    pub time: Time,
    pub bytes: [u8; FD_BYTES],
}

impl Default for Stamped {
    fn default() -> Self {
        Self { time: Time::MIN, bytes: [0; FD_BYTES] }
    }
}

impl Stamped {
    #[inline]
    pub fn id(&self) -> u32 {
        let [a, b, c, d, ..] = self.bytes;
        u32::from_ne_bytes([a, b, c, d])
    }
}

pub struct Interface {
    pub index: c_int,
    pub is_up: bool,
    pub carries_fd: bool,
}

fn check(result: c_int) -> io::Result<usize> {
    result.try_into().map_err(|_| io::Error::last_os_error())
}

fn set_option<T>(socket: &File, (level, option): (c_int, c_int), values: &[T]) -> io::Result<()> {
    let (socket, size) = (socket.as_raw_fd(), size_of_val(values) as socklen_t);
    // SAFETY: `values` is valid for a read of `size` bytes.
    check(unsafe { libc::setsockopt(socket, level, option, values.as_ptr().cast(), size) }).map(drop)
}

/// One that never blocks, and takes frames of either kind, with their timestamps, and error frames.
pub fn open() -> io::Result<File> {
    let raw = std::num::NonZero::new(libc::CAN_RAW as u32).map(Protocol::from_raw);
    let socket =
        socket_with(AddressFamily::CAN, SocketType::RAW, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, raw)?
            .into();
    set_option(&socket, (SOL_CAN_RAW, libc::CAN_RAW_FD_FRAMES), &[1_i32])?;
    set_option(&socket, (SOL_CAN_RAW, libc::CAN_RAW_ERR_FILTER), &[ERRORS])?;
    // Without the count of drops, a loss would be silent.
    set_option(&socket, (libc::SOL_SOCKET, libc::SO_RXQ_OVFL), &[1_i32])?;
    sys::socket::stamp_arrivals(&socket).and(sys::socket::drops(&socket))?;
    Ok(socket)
}

pub fn interface(socket: &File, name: &str) -> io::Result<Interface> {
    // SAFETY: zeros are valid for it.
    let mut request: libc::ifreq = unsafe { zeroed() };
    if name.len() >= request.ifr_name.len() || name.contains('\0') {
        return Err(io::Error::from_raw_os_error(libc::ENODEV));
    }
    request.ifr_name.iter_mut().zip(name.bytes()).for_each(|(place, byte)| *place = byte as _);
    let mut ask = |what| {
        // SAFETY: each of these requests reads the name of an `ifreq`, and writes its union.
        let result = unsafe { libc::ioctl(socket.as_raw_fd(), what as _, &raw mut request) };
        check(result).map(|_| request.ifr_ifru)
    };
    let (index, flags, mtu) = (ask(libc::SIOCGIFINDEX)?, ask(libc::SIOCGIFFLAGS)?, ask(libc::SIOCGIFMTU)?);
    // SAFETY: those are the members that the kernel has written.
    let (index, flags, mtu) = unsafe { (index.ifru_ifindex, flags.ifru_flags, mtu.ifru_mtu) };
    Ok(Interface {
        index,
        is_up: c_int::from(flags) & libc::IFF_UP != 0,
        carries_fd: mtu as usize >= FD_BYTES,
    })
}

/// Has it receive the frames of `filters` from the interface `index`. No frame is lost where it did already.
pub fn bind(socket: &File, index: c_int, filters: &[Filter]) -> io::Result<()> {
    set_option(socket, (SOL_CAN_RAW, libc::CAN_RAW_FILTER), filters)?;
    // SAFETY: zeros are valid for it.
    let mut address: libc::sockaddr_can = unsafe { zeroed() };
    (address.can_family, address.can_ifindex) = (libc::AF_CAN as _, index);
    let size = size_of_val(&address) as socklen_t;
    // SAFETY: `address` is valid for a read of `size` bytes.
    check(unsafe { libc::bind(socket.as_raw_fd(), (&raw const address).cast(), size) }).map(drop)
}

/// Fills leading `frames` with those that are there, in one call, each with the kernel's count of drops when it came.
/// Returns how many.
pub fn receive(socket: &File, frames: &mut [(Stamped, u32); BATCH]) -> io::Result<usize> {
    /// All that is asked for beside a frame. The kernel leaves a count of 0 out.
    #[repr(C)]
    struct Control(libc::cmsghdr, libc::timespec, libc::cmsghdr, u32);
    // SAFETY: zeros are valid for all three.
    let (mut headers, mut places, mut controls) = unsafe {
        (zeroed::<[libc::mmsghdr; BATCH]>(), zeroed::<[libc::iovec; BATCH]>(), zeroed::<[Control; BATCH]>())
    };
    for (((header, place), control), (frame, _)) in
        headers.iter_mut().zip(&mut places).zip(&mut controls).zip(&mut *frames)
    {
        *place = libc::iovec { iov_base: frame.bytes.as_mut_ptr().cast(), iov_len: FD_BYTES };
        let header = &mut header.msg_hdr;
        (header.msg_iov, header.msg_iovlen) = (place, 1);
        (header.msg_control, header.msg_controllen) = ((&raw mut *control).cast(), size_of::<Control>() as _);
    }
    let (socket, flags) = (socket.as_raw_fd(), libc::MSG_DONTWAIT as _);
    // SAFETY: each of the `BATCH` headers points at a frame and a control of its own, with their lengths.
    let count = match check(unsafe {
        libc::recvmmsg(socket, headers.as_mut_ptr(), BATCH as _, flags, std::ptr::null_mut())
    }) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
        count => count?,
    };
    for ((frame, drops), Control(head, stamp, _, count)) in frames.iter_mut().zip(&controls).take(count) {
        let is_stamped = head.cmsg_type == libc::SCM_TIMESTAMPNS;
        *drops = *count;
        frame.time =
            if is_stamped { Time(stamp.tv_sec * 1_000_000_000 + stamp.tv_nsec) } else { sys::system_time() };
    }
    Ok(count)
}
