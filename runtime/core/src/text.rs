//! Text of a bounded length, stored in the row.

/// Up to `N` bytes of UTF-8, padded with zeros so that it orders as text does. Empty text is NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text<const N: usize>(pub(crate) [u8; N]);

impl<const N: usize> Text<N> {
    pub const NULL: Self = Self([0; N]);

    /// `None` if the text is too long or holds a zero byte.
    pub fn new(text: &str) -> Option<Self> {
        let mut bytes = [0; N];
        bytes.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        (!text.contains('\0')).then_some(Self(bytes))
    }

    /// A constant that the compiler knows to fit.
    #[inline]
    pub fn literal(text: &str) -> Self {
        Self::new(text).unwrap_or(Self::NULL)
    }

    /// The same at compile time.
    pub const fn constant(text: &str) -> Self {
        let mut bytes = [0; N];
        bytes.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
        Self(bytes)
    }

    /// The same text in a type with more room.
    #[inline]
    pub fn widen<const M: usize>(self) -> Text<M> {
        const { assert!(M >= N) };
        let mut bytes = [0; M];
        bytes[..N].copy_from_slice(&self.0);
        Text(bytes)
    }

    pub fn padded(&self) -> &[u8; N] {
        &self.0
    }

    pub fn as_str(&self) -> &str {
        let length = self.0.iter().position(|&byte| byte == 0).unwrap_or(N);
        core::str::from_utf8(&self.0[..length]).unwrap_or_default()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.first().is_none_or(|&byte| byte == 0)
    }
}

impl<const N: usize> crate::State for Text<N> {
    #[inline]
    fn pass(&mut self, tape: &mut crate::Tape) {
        tape.bytes(&mut self.0);
    }
}
