//! Finds NaN and the infinities in a value. serde_json writes them as `null`, and has no option to refuse them.

use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::{Error, Result};

/// A serializer that writes nothing, and fails at the first float that is not finite.
#[derive(Clone, Copy)]
pub(crate) struct FiniteCheck;

/// Defines methods that ignore their arguments and return `$value`.
macro_rules! ignore {
    ($value:expr => $output:ty: $($method:ident($($argument:ty),*))*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<$output> {
            Ok($value)
        }
    )*};
}

/// Defines methods that check their last argument.
macro_rules! check_value {
    ($receiver:ty: $($method:ident($($argument:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(self: $receiver, $(_: $argument,)* value: &T) -> Result<()> {
            value.serialize(FiniteCheck)
        }
    )*};
}

macro_rules! implement_compounds {
    ($($name:ident { $($methods:tt)* })*) => {$(
        impl ser::$name for FiniteCheck {
            type Ok = ();
            type Error = Error;

            check_value!(&mut Self: $($methods)*);

            fn end(self) -> Result<()> {
                Ok(())
            }
        }
    )*};
}

impl Serializer for FiniteCheck {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, float: f32) -> Result<()> {
        self.serialize_f64(float.into())
    }

    fn serialize_f64(self, float: f64) -> Result<()> {
        if float.is_finite() { Ok(()) } else { Err(Error::custom(format!("JSON cannot hold {float}"))) }
    }

    ignore! { () => ():
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_none() serialize_unit() serialize_unit_struct(&str) serialize_unit_variant(&str, u32, &str)
    }

    ignore! { Self => Self:
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_tuple_struct(&str, usize) serialize_tuple_variant(&str, u32, &str, usize)
        serialize_struct(&str, usize) serialize_struct_variant(&str, u32, &str, usize)
    }

    check_value!(Self: serialize_some() serialize_newtype_struct(&str) serialize_newtype_variant(&str, u32, &str));
}

implement_compounds! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(&str) }
    SerializeStructVariant { serialize_field(&str) }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Serialize;

    use crate::json::encode;

    #[derive(Serialize)]
    enum Shape {
        Newtype(Option<f32>),
        Tuple(u128, f64),
        Struct { values: BTreeMap<u8, Vec<(f64,)>> },
    }

    #[test]
    fn a_float_that_is_not_finite_is_refused_at_any_depth() {
        for float in [1.5, f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            let values = [(1, vec![(float,)])].into();
            for shape in
                [Shape::Newtype(Some(float as f32)), Shape::Tuple(1, float), Shape::Struct { values }]
            {
                let expected_error = (!float.is_finite()).then(|| format!("JSON cannot hold {float}"));
                assert_eq!(encode(&((), shape)).err().map(|error| error.to_string()), expected_error);
            }
        }
    }
}
