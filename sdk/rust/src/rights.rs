//! Rights as types. A handle has only the methods that its rights allow.

pub trait Rights {
    const NAMES: &[&str];
    /// Those that the tool uses if it has them, and can do without.
    const IF_GRANTED: &[&str] = &[];
}

macro_rules! rights {
    ($($(#[$doc:meta])* $name:ident = $names:expr;)*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl $crate::Rights for $name {
            const NAMES: &[&str] = &$names;
        }
    )*};
}
pub(crate) use rights;

rights! {
    /// The right to look.
    Read = ["read"];
    /// The right to create, replace and move.
    Write = ["write"];
    ReadWrite = ["read", "write"];
}
