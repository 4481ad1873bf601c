//! What an execution remembers between its hooks.

use std::marker::PhantomData;

use crate::Value;

/// A typed place in each execution of an activity, saved with the instance. Number an activity's registers from 0.
/// One that was never stored holds zero, false or nothing.
pub struct Register<T> {
    pub(crate) index: usize,
    holds: PhantomData<fn() -> T>,
}

impl<T: Storable> Register<T> {
    pub const fn new(index: usize) -> Register<T> {
        Register { index, holds: PhantomData }
    }
}

/// What fits in a [`Register`]. `from_value` is given null for one that was never stored.
pub trait Storable {
    fn into_value(self) -> Value;
    fn from_value(value: &Value) -> Self;
}

impl Storable for Value {
    fn into_value(self) -> Value {
        self
    }

    fn from_value(value: &Value) -> Value {
        value.clone()
    }
}

impl Storable for bool {
    fn into_value(self) -> Value {
        self.into()
    }

    fn from_value(value: &Value) -> bool {
        value.as_bool().unwrap_or_default()
    }
}

impl Storable for usize {
    fn into_value(self) -> Value {
        Value::Int(self as i64)
    }

    fn from_value(value: &Value) -> usize {
        value.as_int().unwrap_or_default() as usize
    }
}

impl Storable for Option<usize> {
    fn into_value(self) -> Value {
        self.map_or(Value::Null, usize::into_value)
    }

    fn from_value(value: &Value) -> Option<usize> {
        value.as_int().map(|int| int as usize)
    }
}

impl Storable for Vec<usize> {
    fn into_value(self) -> Value {
        Value::list(self.into_iter().map(usize::into_value).collect()).unwrap_or_default()
    }

    fn from_value(value: &Value) -> Vec<usize> {
        value.as_list().map(|list| list.iter().map(usize::from_value).collect()).unwrap_or_default()
    }
}
