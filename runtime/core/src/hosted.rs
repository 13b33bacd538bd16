//! What only an executable for Linux needs: hand-overs, taps, the average rate and a report.

/// Whether the crate has `std`. Without it, it is part of a library or of firmware, where bytes count.
pub const HOSTED: bool = cfg!(feature = "std");

/// A value that takes no room unless [`HOSTED`]. Code that asks for it in vain is optimised away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hosted<T>(pub [T; HOSTED as usize]);

impl<T> Hosted<T> {
    #[inline(always)]
    pub fn new(value: T) -> Self
    where
        T: Copy,
    {
        Self([value; _])
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&T> {
        self.0.first()
    }

    #[inline(always)]
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.0.first_mut()
    }

    #[inline(always)]
    pub fn map<'a, U>(&'a self, change: impl FnMut(&'a T) -> U) -> Hosted<U> {
        Hosted(self.0.each_ref().map(change))
    }
}

impl<T: Copy + Default> Default for Hosted<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}
