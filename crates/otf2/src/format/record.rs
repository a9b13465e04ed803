//! Turns a table of records into code that reads, writes and shows them.

use super::fields::Cursor;

pub trait Record: Sized {
    /// The byte that it begins with.
    const ID: u8;
    /// It is one compressed number, with no length before it.
    const IS_BARE: bool;

    /// `None` if it is damaged. Fields of later versions are ignored.
    fn read(body: Cursor) -> Option<Self>;
    fn write(&self, out: &mut Vec<u8>);
}

/// Each row is `ID Name [bare] { field: Type, ... }`, and makes a structure. The table also makes
/// `is_bare` and `describe`, which take a record's id.
macro_rules! records {
    ($($(#[$doc:meta])* $id:literal $name:ident $($bare:ident)? { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            $(#[$doc])*
            #[derive(Debug, Clone, PartialEq)]
            pub struct $name {
                $(pub $field: $type,)*
            }

            #[allow(unused_mut, unused_variables, reason = "some records have no fields")]
            impl $crate::format::Record for $name {
                const ID: u8 = $id;
                const IS_BARE: bool = !stringify!($($bare)?).is_empty();

                #[inline(always)]
                fn read(mut body: $crate::format::fields::Cursor) -> Option<Self> {
                    let record = Self { $($field: body.read()?,)* };
                    (!body.is_overrun()).then_some(record)
                }

                fn write(&self, out: &mut Vec<u8>) {
                    $($crate::format::fields::Field::write(&self.$field, out);)*
                }
            }
        )*

        #[inline(always)]
        pub fn is_bare(id: u8) -> bool {
            const BARE: [bool; 256] = {
                let mut bare = [false; 256];
                $(bare[$id] = <$name as $crate::format::Record>::IS_BARE;)*
                bare
            };
            BARE[usize::from(id)]
        }

        /// As `Name field=value ...`. `None` if it is damaged, or of a later version.
        #[allow(unused_mut, unused_variables, reason = "some records have no fields")]
        pub fn describe(
            id: u8,
            body: $crate::format::fields::Cursor,
            names: &dyn $crate::format::references::Names,
        ) -> Option<String> {
            match id {
                $($id => {
                    let record = <$name as $crate::format::Record>::read(body)?;
                    let mut text = String::from(stringify!($name));
                    $(
                        text.push_str(concat!(" ", stringify!($field), "="));
                        $crate::format::fields::Field::show(&record.$field, names, &mut text);
                    )*
                    Some(text)
                })*
                _ => None,
            }
        }
    };
}

pub(super) use records;
