//! Asks the processor for memory ahead of its use.
#![allow(unsafe_code)]

/// Begins to fetch the first and the last cache line of `items[index]`. Any index is harmless.
#[inline(always)]
pub fn prefetch<T>(items: &[T], index: usize) {
    let first = items.as_ptr().wrapping_add(index).cast::<u8>();
    line(first);
    if size_of::<T>() > align_of::<T>() {
        line(first.wrapping_add(size_of::<T>() - 1));
    }
}

#[inline(always)]
#[allow(unused_variables, reason = "other processors do without")]
fn line(address: *const u8) {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
    // SAFETY: the processor has SSE. A prefetch changes nothing and never faults, whatever its address.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch changes nothing and never faults, whatever its address.
    unsafe {
        core::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}
