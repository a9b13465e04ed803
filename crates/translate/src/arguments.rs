//! A call's decoded inputs or outputs, by name and by kind.

use parlens_mpi::arguments::{Scope, Value};
use parlens_mpi::handles::Handle;
use parlens_mpi::{Function, Kind};

#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub function: &'a Function,
    /// One for each parameter.
    pub values: &'a [Value],
}

/// An array's elements, or a single value.
pub fn elements(value: &Value) -> &[Value] {
    match value {
        Value::Array(elements) => elements,
        single => std::slice::from_ref(single),
    }
}

pub fn int(value: &Value) -> Option<i64> {
    if let &Value::Int(int) = value { Some(int) } else { None }
}

impl<'a> Arguments<'a> {
    /// The first of these names that the function has. `None` also if it is not significant.
    pub fn named(self, names: &[&str]) -> Option<&'a Value> {
        let position = names.iter().find_map(|name| self.function.position(name))?;
        self.values.get(position).filter(|value| !matches!(value, Value::Absent))
    }

    pub fn of_kind(self, kind: Kind) -> impl Iterator<Item = &'a Value> {
        let all = self.function.params.iter().zip(self.values);
        all.filter(move |(param, value)| param.kind == kind && !matches!(value, Value::Absent))
            .map(|(_, value)| value)
    }

    pub fn int(self, names: &[&str]) -> Option<i64> {
        int(self.named(names)?)
    }

    pub fn ints(self, names: &[&str]) -> Vec<i64> {
        self.named(names).map_or(&[][..], elements).iter().filter_map(int).collect()
    }

    pub fn handles(self, kind: Kind) -> impl Iterator<Item = Handle> {
        self.of_kind(kind).filter_map(|value| match *value {
            Value::Handle(handle) => Some(handle),
            _ => None,
        })
    }

    /// The first communicator, window or file, if it is a known one.
    pub fn scope(self) -> Option<Scope> {
        let first = self.values.iter().find_map(|value| match *value {
            Value::Scope { scope, .. } => Some(scope),
            _ => None,
        });
        first.filter(|scope| scope.size > 0)
    }
}
