//! Parsing a script's text, and adding to it.

use std::collections::BTreeMap;

use boa_engine::{
    Source,
    ast::{Position, Script, scope::Scope},
    interner::Interner,
    parser::{Error, Parser},
};

use super::line;

pub(super) fn parse(source: &str, interner: &mut Interner) -> Result<Script, Error> {
    Parser::new(Source::from_bytes(source)).parse_script(&Scope::new_global(), interner)
}

/// Puts each text before the character at its position.
pub(super) fn insert(source: &str, texts: &BTreeMap<Position, String>) -> String {
    let mut whole = String::new();
    for (line, number) in line::all(source).zip(1..) {
        for (character, column) in line.chars().zip(1..) {
            if let Some(text) = texts.get(&Position::new(number, column)) {
                whole += text;
            }
            whole.push(character);
        }
    }
    whole
}
