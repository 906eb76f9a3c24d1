//! `${steps.a.b}`: the only way that data moves. What a reference brings is never read for references itself.

use std::fmt;

use serde_json::Value;

/// Of all that one template's references bring.
const MAX_FILLED_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reference {
    /// From `inputs`, `steps`, `item` or `run`.
    pub path: Vec<String>,
    /// It ended in `?`, and is null if there is nothing there.
    pub optional: bool,
}

enum Piece<'a> {
    Text(&'a str),
    Reference(Reference),
}

fn is_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl Reference {
    fn parse(text: &str) -> Result<Self, String> {
        let inner = text.trim();
        let dotted = inner.trim_end_matches('?').replace('[', ".").replace(']', "");
        let path: Vec<String> = dotted.split('.').map(String::from).collect();
        let is_whole = path
            .iter()
            .all(|name| !name.is_empty() && name.chars().all(|c| is_name(c) || c == '-'));
        match (&*path[0], path.len()) {
            ("inputs" | "steps" | "run", 2..) | ("item", _) if is_whole => {
                Ok(Self { path, optional: inner.ends_with('?') })
            }
            _ => Err(format!(
                "`${{{}}}` is not a reference, such as ${{inputs.from}} or \
                 ${{steps.NAME.rows.0}}. To compute, use an `expr` step; for the text itself, \
                 write $${{",
                haft_types::text::clip(text, 80)
            )),
        }
    }

    /// The step that it reads from.
    pub(crate) fn step(&self) -> Option<&str> {
        (self.path[0] == "steps").then(|| &*self.path[1])
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path.join("."))
    }
}

fn pieces(mut text: &str) -> Result<Vec<Piece<'_>>, String> {
    let mut pieces = Vec::new();
    while let Some((before, rest)) = text.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            pieces.extend([Piece::Text(before), Piece::Text("${")]);
            text = rest;
            continue;
        }
        let (inner, after) =
            rest.split_once('}').ok_or("a `${` has no `}`. For the text itself, write $${")?;
        pieces.extend((!before.is_empty()).then_some(Piece::Text(before)));
        pieces.push(Piece::Reference(Reference::parse(inner)?));
        text = after;
    }
    pieces.extend((!text.is_empty()).then_some(Piece::Text(text)));
    Ok(pieces)
}

pub(crate) fn in_template(template: &Value, found: &mut Vec<Reference>) -> Result<(), String> {
    match template {
        Value::String(text) => {
            found.extend(pieces(text)?.into_iter().filter_map(|piece| match piece {
                Piece::Reference(reference) => Some(reference),
                Piece::Text(_) => None,
            }));
            Ok(())
        }
        Value::Array(items) => items.iter().try_for_each(|item| in_template(item, found)),
        Value::Object(fields) => fields.values().try_for_each(|field| in_template(field, found)),
        _ => Ok(()),
    }
}

/// Whether a `when` is one reference, and so needs no expression.
pub(crate) fn is_lone(text: &str) -> bool {
    matches!(pieces(text).as_deref(), Ok([Piece::Reference(_)]))
}

/// The `steps.NAME`, `inputs.NAME`, `run.NAME` and `item` in CEL. The host reads no more of it than that.
pub(crate) fn in_expression(mut text: &str, found: &mut Vec<Reference>) -> Result<(), String> {
    let word = |text: &str| text.find(|c| !is_name(c)).unwrap_or(text.len());
    let mut is_member = false;
    let mut is_raw = false;
    while let Some(first) = text.chars().next() {
        let length = match first {
            '"' | '\'' => quoted(text, is_raw),
            '/' if text.starts_with("//") => text.find('\n').unwrap_or(text.len()),
            '$' => {
                return Err("an expression names `steps.NAME` and `inputs.NAME` as they are, \
                            with no ${…}"
                    .into());
            }
            _ => word(text).max(first.len_utf8()),
        };
        let (token, rest) = text.split_at(length);
        match token {
            _ if is_member => {}
            "item" => found.push(Reference { path: vec![token.into()], optional: true }),
            "steps" | "inputs" | "run" => {
                let name = rest
                    .strip_prefix('.')
                    .map(|rest| &rest[..word(rest)])
                    .filter(|name| !name.is_empty());
                let name = name.ok_or_else(|| {
                    format!("an expression must say which it reads, as in `{token}.NAME`")
                })?;
                found.push(Reference { path: vec![token.into(), name.into()], optional: true });
            }
            _ => {}
        }
        is_member = token == ".";
        is_raw = matches!(token, "r" | "R");
        text = rest;
    }
    Ok(())
}

/// The length of the string that `text` starts with.
fn quoted(text: &str, is_raw: bool) -> usize {
    let bytes = text.as_bytes();
    let quote = &bytes[..if bytes.starts_with(&[bytes[0]; 3]) { 3 } else { 1 }];
    let mut at = quote.len();
    while at < bytes.len() && !bytes[at..].starts_with(quote) {
        at += if bytes[at] == b'\\' && !is_raw { 2 } else { 1 };
    }
    (at + quote.len()).min(text.len())
}

/// A string that is one reference becomes its value, of any type. Within other text, it becomes text.
pub(crate) fn fill<'a>(
    template: &Value,
    look_up: &impl Fn(&Reference) -> Result<&'a Value, String>,
) -> Result<Value, String> {
    fill_within(template, look_up, &mut { MAX_FILLED_BYTES })
}

fn fill_within<'a>(
    template: &Value,
    look_up: &impl Fn(&Reference) -> Result<&'a Value, String>,
    room: &mut usize,
) -> Result<Value, String> {
    let mut bring = |reference: &Reference| {
        let value = look_up(reference)?;
        *room = room
            .checked_sub(value.to_string().len())
            .ok_or("its references bring more than 16MiB. Refer to less")?;
        Ok::<_, String>(value)
    };
    Ok(match template {
        Value::String(text) => match &pieces(text)?[..] {
            [Piece::Reference(only)] => bring(only)?.clone(),
            pieces => {
                let each = pieces.iter().map(|piece| {
                    Ok(match piece {
                        Piece::Text(text) => (*text).to_owned(),
                        Piece::Reference(reference) => match bring(reference)? {
                            Value::String(text) => text.clone(),
                            Value::Null => String::new(),
                            other => other.to_string(),
                        },
                    })
                });
                each.collect::<Result<String, String>>()?.into()
            }
        },
        Value::Array(items) => {
            items.iter().map(|item| fill_within(item, look_up, room)).collect::<Result<_, _>>()?
        }
        Value::Object(fields) => {
            let each = fields
                .iter()
                .map(|(key, field)| Ok((key.clone(), fill_within(field, look_up, room)?)));
            Value::Object(each.collect::<Result<_, String>>()?)
        }
        plain => plain.clone(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_a_reference_brings_is_not_read_again() {
        let brought = json!(["${inputs.secret}"]);
        let filled = fill(&json!(["${item}", "a ${ item } $${item}"]), &|_| Ok(&brought));
        assert_eq!(
            filled.unwrap(),
            json!([["${inputs.secret}"], "a [\"${inputs.secret}\"] ${item}"])
        );
    }

    #[test]
    fn an_expression_s_strings_comments_and_fields_are_not_references() {
        let mut found = Vec::new();
        let text = "steps.a.steps.x + 'it\\'s steps.b' + r'\\' + \"\"\"é\"steps.c\"\"\" // \
                    steps.d\n + inputs.é.item + '\\é";
        in_expression(text, &mut found).unwrap();
        assert_eq!(
            found.iter().map(ToString::to_string).collect::<Vec<_>>(),
            ["steps.a", "inputs.é"]
        );
        assert!(in_expression("steps['a']", &mut found).is_err());
    }

    #[test]
    fn mutated_templates_look_up_just_what_was_checked_beforehand() {
        let examples =
            ["a ${steps.a.rows[0].x?} $${item} ${ inputs.from }", "${item}", "$$${run.id}}"];
        let brought = json!("${inputs.secret}");
        haft_random::fuzz_text(5000, &examples, |text| {
            let mut checked = Vec::new();
            let used = std::cell::RefCell::new(Vec::new());
            let filled = fill(&json!(text), &|reference| {
                used.borrow_mut().push(reference.clone());
                Ok(&brought)
            });
            assert_eq!(in_template(&json!(text), &mut checked).is_ok(), filled.is_ok());
            assert_eq!(checked, used.into_inner());
            assert!(checked.iter().filter_map(Reference::step).all(|step| !step.is_empty()));
            let escaped = json!(text.replace('$', "").replace('{', "$${"));
            assert_eq!(
                fill(&escaped, &|_| Err(String::new())),
                Ok(json!(text.replace('$', "").replace('{', "${")))
            );
        });
    }

    #[test]
    fn mutated_expressions_name_only_what_they_have_in_them() {
        let examples =
            ["steps.a.x + 'it\\'s' + r'\\' + \"\"\"é\"\"\" // c\n + inputs.é + item + run.id"];
        haft_random::fuzz_text(5000, &examples, |text| {
            let mut found = Vec::new();
            let _ = in_expression(text, &mut found);
            assert!(found.iter().all(|reference| text.contains(&reference.to_string())));
        });
    }
}
