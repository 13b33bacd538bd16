//! `precision`: whether a source or a stream computes in f32 what needs no more.

use super::Type;
use super::table::Table;
use crate::diagnostic::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    #[default]
    Double,
    Single,
}

impl Precision {
    pub fn parse(table: &Table) -> Result<Self> {
        Ok(table.choice("precision", &[("f64", Self::Double), ("f32", Self::Single)])?.unwrap_or_default())
    }

    /// The float in which a value of the type `ty` is scaled or filtered.
    pub fn float_for(self, ty: Type) -> Type {
        if self == Self::Single && matches!(ty, Type::I16 | Type::F32) { Type::F32 } else { Type::F64 }
    }

    /// Whether a constant can become an f32, and leave the range of that to the products and squares that it is in.
    pub fn suits(constant: f64) -> bool {
        constant == 0.0 || (1e-9..=1e9).contains(&constant.abs())
    }
}
