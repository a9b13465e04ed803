//! Reads archives that the C library, other tools and these tests have written.

mod damage;
mod interactions;
mod oddities;
mod oracle;
mod support;
