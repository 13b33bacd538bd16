//! Values, and which of them a column can hold.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Bool,
    I16,
    I32,
    I64,
    F32,
    F64,
    /// Of at most so many bytes.
    Text(usize),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
}

impl Value {
    /// As a column of the type `ty` has it, or else as it is. Nothing is cut, and only a float is rounded.
    pub fn into_type(self, ty: Type) -> Result<Self, Self> {
        let has_room = |whole: i128| match ty {
            Type::I16 => i16::try_from(whole).is_ok(),
            Type::I32 => i32::try_from(whole).is_ok(),
            _ => i64::try_from(whole).is_ok(),
        };
        match (ty, self) {
            (_, Self::Null) => Ok(Self::Null),
            (_, Self::Float(float)) if float.is_nan() => Ok(Self::Null),
            (Type::Text(bytes), Self::Text(text)) if text.len() <= bytes => Ok(Self::Text(text)),
            (Type::Text(_), other) | (_, other @ Self::Text(_)) => Err(other),
            (Type::Bool, Self::Bool(flag)) => Ok(Self::Bool(flag)),
            (Type::Bool, Self::Integer(whole)) => Ok(Self::Bool(whole != 0)),
            (Type::Bool, other) => Err(other),
            (_, Self::Bool(flag)) => Self::Integer(flag.into()).into_type(ty),
            (Type::F32 | Type::F64, Self::Integer(whole)) => Ok(Self::Float(whole as f64)),
            (Type::F32, Self::Float(float)) if float.is_finite() && (float as f32).is_infinite() => {
                Err(Self::Float(float))
            }
            (Type::F32 | Type::F64, float) => Ok(float),
            (_, Self::Integer(whole)) if has_room(whole) => Ok(Self::Integer(whole)),
            (_, Self::Float(float)) if float.fract() == 0.0 && has_room(float as i128) => {
                Ok(Self::Integer(float as i128))
            }
            (_, other) => Err(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Value::{Bool, Float, Integer, Null, Text};
    use super::*;

    #[test]
    fn a_value_keeps_its_meaning_or_is_refused() {
        let kept = [
            (Integer(-32_768), Type::I16, Integer(-32_768)),
            (Integer(65_535), Type::I32, Integer(65_535)),
            (Integer(7), Type::F32, Float(7.0)),
            (Integer(2), Type::Bool, Bool(true)),
            (Bool(true), Type::F64, Float(1.0)),
            (Bool(false), Type::I16, Integer(0)),
            (Float(-3.0), Type::I32, Integer(-3)),
            (Float(f64::INFINITY), Type::F32, Float(f64::INFINITY)),
            (Float(f64::NAN), Type::I32, Null),
            (Text("Öl".into()), Type::Text(3), Text("Öl".into())),
        ];
        for (value, ty, wanted) in kept {
            assert_eq!(value.into_type(ty), Ok(wanted));
        }
        let refused = [
            (Integer(32_768), Type::I16),
            (Integer(u64::MAX.into()), Type::I64),
            (Float(0.5), Type::I64),
            (Float(2_f64.powi(63)), Type::I64),
            (Float(f64::INFINITY), Type::I64),
            (Float(1e39), Type::F32),
            (Float(1.0), Type::Bool),
            (Text("Öl".into()), Type::Text(2)),
            (Text("1".into()), Type::F64),
            (Integer(1), Type::Text(8)),
        ];
        for (value, ty) in refused {
            assert_eq!(value.clone().into_type(ty), Err(value));
        }
    }
}
