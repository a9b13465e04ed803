//! Fields that refer to a definition by its number. In events the numbers are the location's own.

use super::fields::{Cursor, Field};

/// Gives the names of definitions, for showing records.
pub trait Names {
    fn name(&self, kind: Kind, number: u64) -> String;
}

macro_rules! references {
    ($($kind:ident $reference:ident($number:ty),)*) => {
        /// The kinds of definition that have numbers, in the order of their codes in mapping tables.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];
        }

        $(
            #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
            pub struct $reference(pub $number);

            impl $reference {
                pub const NONE: Self = Self(<$number>::MAX);
            }

            impl Field for $reference {
                #[inline(always)]
                fn read(cursor: &mut Cursor) -> Option<Self> {
                    cursor.read().map(Self)
                }

                fn write(&self, out: &mut Vec<u8>) {
                    self.0.write(out);
                }

                fn show(&self, names: &dyn Names, out: &mut String) {
                    match *self {
                        Self::NONE => out.push('-'),
                        Self(number) => out.push_str(&names.name(Kind::$kind, number.into())),
                    }
                }
            }
        )*
    };
}

references! {
    String StringRef(u32),
    Attribute AttributeRef(u32),
    Location LocationRef(u64),
    Region RegionRef(u32),
    Group GroupRef(u32),
    Metric MetricRef(u32),
    Comm CommRef(u32),
    Parameter ParameterRef(u32),
    Window WindowRef(u32),
    SourceLine SourceLineRef(u32),
    Context ContextRef(u32),
    Interrupt InterruptRef(u32),
    IoFile IoFileRef(u32),
    IoHandle IoHandleRef(u32),
    LocationGroup LocationGroupRef(u32),
}

impl Kind {
    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.get(usize::from(code)).copied()
    }
}
