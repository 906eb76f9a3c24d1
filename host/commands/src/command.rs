//! A named command, and its argv for a caller's parameters. No shell is involved.

use std::collections::BTreeMap;

use haft_types::{
    Span, ToolError,
    config::{ConfigError, Node},
    json::Object,
    text::{clip, suggest},
};
use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use crate::{
    FileView,
    parameter::{Kind, Parameter},
    script::Scripts,
    template::{self, Piece},
};

/// The argument by which a tool takes a started container.
const RESERVED: &str = "container";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "command")]
struct Table {
    /// What the agent is told.
    #[serde(default)]
    description: String,
    /// The program and its arguments. {name} is a parameter, and an inner list's words are left out
    /// together.
    #[schemars(length(min = 1))]
    argv: Vec<Words>,
    /// How long it may run, in place of limits.timeout.
    timeout: Option<Span>,
    /// Let it write to the writable mounts.
    #[serde(default)]
    writable: bool,
    /// In a container: let it write in every mount, and throw its changes away.
    #[serde(default)]
    scratch: bool,
    /// The parameters in `argv`, by name.
    #[serde(default, rename = "params")]
    #[schemars(with = "BTreeMap<String, Parameter>")]
    _params: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "each item of `argv` is a string, or a list of strings that stand or fall together"
)]
#[schemars(inline)]
enum Words {
    One(String),
    Group(Vec<String>),
}

/// Words that are left out together when a parameter in one is absent.
struct Group {
    words: Vec<Vec<Piece>>,
    /// In an inner list, a word that is only a boolean keeps or drops the list.
    is_list: bool,
}

#[derive(JsonSchema)]
#[schemars(with = "Table")]
pub struct Command {
    pub name: String,
    pub timeout: Option<Span>,
    pub writable: bool,
    /// Whether it may write in its mounts, with nothing kept.
    pub scratch: bool,
    description: String,
    groups: Vec<Group>,
    parameters: Vec<(String, Parameter)>,
}

impl Command {
    pub fn parse(name: String, node: &Node<'_>, view: &dyn FileView) -> Result<Self, ConfigError> {
        let table: Table = node.parse()?;
        if !template::is_name(&name.replace('-', "_")) {
            return Err(node.error(
                "a command's name has letters, digits, `_` and `-`, and starts with a letter",
            ));
        }
        if table.scratch && table.writable {
            return Err(node.error_at(
                "scratch",
                "`scratch` throws a command's changes away, and `writable` keeps them. Choose one",
            ));
        }
        if table.scratch && !view.offers_scratch() {
            return Err(node
                .error_at("scratch", "only a container's command can have `scratch`. Remove it"));
        }
        if table.writable && !view.has_writable_mount() {
            return Err(node.error_at(
                "writable",
                "there is no writable mount. Give one `writable = true` in a container, or \
                 \"write\" access in a grant",
            ));
        }
        let groups = table.argv.iter().map(|words| match words {
            Words::One(word) => Group { words: vec![template::parse(word)], is_list: false },
            Words::Group(words) => Group {
                words: words.iter().map(|word| template::parse(word)).collect(),
                is_list: true,
            },
        });

        let mut command = Self {
            name,
            timeout: table.timeout,
            writable: table.writable,
            scratch: table.scratch,
            description: table.description,
            groups: groups.collect(),
            parameters: Vec::new(),
        };

        for (name, table) in node.get("params").map(|params| params.entries()).unwrap_or_default() {
            let parameter = Parameter::parse(&table)?;
            if name == RESERVED {
                return Err(table.error(
                    "`container` is the argument that names a started container. Choose another \
                     name",
                ));
            }
            if !command.words().flatten().any(|piece| *piece == Piece::Parameter(name.clone())) {
                return Err(table.error(format!(
                    "`argv` has no `{{{name}}}`, so this parameter would do nothing"
                )));
            }
            // A path's default depends on what is in the mount that day.
            if let Some(default) = parameter
                .default
                .as_ref()
                .filter(|default| parameter.kind != Kind::Path || !default.is_string())
            {
                parameter.render(&name, default, false, view).map_err(|error| {
                    table.error_at(
                        "default",
                        error.message.replace(" Correct it and call again.", ""),
                    )
                })?;
            }
            command.parameters.push((name, parameter));
        }
        command.check_argv().map_err(|why| node.error_at("argv", why))?;
        Ok(command)
    }

    fn words(&self) -> impl Iterator<Item = &[Piece]> {
        self.groups.iter().flat_map(|group| &group.words).map(Vec::as_slice)
    }

    fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|(known, _)| known == name).map(|(_, parameter)| parameter)
    }

    fn parameter_names(&self) -> impl Iterator<Item = &str> {
        self.parameters.iter().map(|(name, _)| name.as_str())
    }

    pub fn program(&self) -> &str {
        match self.words().next() {
            Some([Piece::Text(program)]) if !self.groups[0].is_list => program,
            _ => "",
        }
    }

    fn check_argv(&self) -> Result<(), String> {
        if self.program().is_empty() {
            return Err(
                "`argv` starts with the program, which can't be a parameter or a list".into()
            );
        }
        let mut scripts = Scripts::default();
        for word in self.words() {
            let is_code = scripts.is_code(word);
            for piece in word {
                let Piece::Parameter(name) = piece else { continue };
                let Some(parameter) = self.parameter(name) else {
                    return Err(format!(
                        "`params` has no `{name}`; write `{{{{{name}}}}}` for braces as text. {}",
                        suggest(name, self.parameter_names())
                    ));
                };
                if is_code && parameter.is_free_text() {
                    return Err(format!(
                        "`{{{name}}}` is inside a script, where a caller's text would run as \
                         code. Pass it after the script: [\"sh\", \"-c\", \"… \\\"$1\\\"\", \
                         \"sh\", \"{{{name}}}\"]"
                    ));
                }
            }
            if let [Piece::Text(start), Piece::Parameter(name), ..] = word
                && start.bytes().all(|c| c == b'-')
                && self.parameter(name).is_some_and(Parameter::is_free_text)
            {
                return Err(format!(
                    "`{start}{{{name}}}` would let a caller choose any option. Make `{name}` an \
                     enum"
                ));
            }
        }
        Ok(())
    }

    pub fn description(&self) -> String {
        if self.description.is_empty() {
            format!("Run `{}`.", self.program())
        } else {
            self.description.clone()
        }
    }

    /// The JSON Schema of its parameters.
    pub fn schema(&self, view: &dyn FileView) -> Value {
        let properties: Object = self
            .parameters
            .iter()
            .map(|(name, parameter)| (name.clone(), parameter.schema(view.workdir())))
            .collect();
        let required: Vec<_> = self
            .parameters
            .iter()
            .filter(|(_, parameter)| parameter.is_required())
            .map(|(name, _)| name)
            .collect();
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    }

    pub fn argv(&self, arguments: &Object, view: &dyn FileView) -> Result<Vec<String>, ToolError> {
        if let Some(unknown) = arguments.keys().find(|name| self.parameter(name).is_none()) {
            return Err(ToolError::invalid(format!(
                "`{}` is not known. {}",
                clip(unknown, 80),
                suggest(unknown, self.parameter_names())
            )));
        }
        let mut argv = Vec::new();
        for group in &self.groups {
            argv.extend(self.render(group, arguments, view)?.unwrap_or_default());
        }
        Ok(argv)
    }

    /// `None` when the group is left out.
    fn render(
        &self,
        group: &Group,
        arguments: &Object,
        view: &dyn FileView,
    ) -> Result<Option<Vec<String>>, ToolError> {
        let mut words = Vec::new();
        let mut kept = true;
        for pieces in &group.words {
            let mut word = String::new();
            let mut is_switch = false;
            for piece in pieces {
                let (name, parameter) = match piece {
                    Piece::Parameter(name) if let Some(parameter) = self.parameter(name) => {
                        (name, parameter)
                    }
                    Piece::Parameter(text) | Piece::Text(text) => {
                        // An empty value mustn't leave the operator's `-suffix` at the start of a word.
                        if word.is_empty()
                            && !std::ptr::eq(piece, &pieces[0])
                            && kept
                            && text.starts_with('-')
                        {
                            return Err(ToolError::invalid(
                                "a parameter is empty where it needs a value. Correct it and call \
                                 again.",
                            ));
                        }
                        word.push_str(text);
                        continue;
                    }
                };
                // Some clients send null or "" for what they mean to leave out.
                let given = arguments
                    .get(name)
                    .filter(|value| !value.is_null() && (parameter.is_required() || *value != ""));
                match given.or(parameter.default.as_ref()) {
                    Some(value) => {
                        let rendered = parameter.render(name, value, word.is_empty(), view)?;
                        word.push_str(&rendered);
                        is_switch =
                            group.is_list && pieces.len() == 1 && parameter.kind == Kind::Boolean;
                        kept &= !is_switch || *value == true;
                    }
                    None if parameter.is_required() => {
                        return Err(ToolError::invalid(format!(
                            "`{name}` is required. Add it and call again."
                        )));
                    }
                    None => kept = false,
                }
            }
            words.extend((!is_switch).then_some(word));
        }
        Ok(kept.then_some(words))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Nowhere;

    impl FileView for Nowhere {
        fn workdir(&self) -> &str {
            "/"
        }

        fn has_writable_mount(&self) -> bool {
            false
        }

        fn path_argument(&self, asked: &str) -> Result<String, ToolError> {
            Ok(crate::normalize(asked))
        }
    }

    #[test]
    fn random_values_stay_inside_their_words_and_never_become_options() {
        const WORDS: [&str; 8] =
            ["{a}", "{b}", "{a}{b}", "--x={a}", "{a}-suffix", "{n}", "{a}{n}", "-v"];
        const PIECES: [&str; 12] =
            ["-", "--", "+", "@", "x", " ", "\n", "\0", "{b}", "$(x)", ";", "'"];
        let mut built = 0;
        haft_random::cases(3000, |random| {
            let words =
                [random.some(3, |random| random.pick(&WORDS)), vec!["a={a},b={b},n={n}"]].concat();
            let table = format!(
                "argv = {:?}\nparams = {{ a.type = 'string', b.type = 'string', n.type = \
                 'integer' }}",
                [&["run"], &words[..]].concat()
            );
            let command =
                Command::parse("c".into(), &Node::parse_document(&table).unwrap(), &Nowhere)
                    .unwrap();
            let a = random.text(&PIECES, 3);
            let b = random.text(&PIECES, 3);
            let n = random.pick(&[-1, 0, 7]);
            let arguments = json!({ "a": a, "b": b, "n": n });
            let Ok(argv) = command.argv(arguments.as_object().unwrap(), &Nowhere) else { return };
            built += 1;
            assert_eq!(argv.len(), words.len() + 1);
            for (word, made) in words.iter().zip(&argv[1..]) {
                let filled = word
                    .replace("{n}", &n.to_string())
                    .replace("{a}", "\u{1}")
                    .replace("{b}", &b)
                    .replace('\u{1}', &a);
                assert_eq!(*made, filled);
                assert!(!made.contains('\0'));
                assert!(
                    word.starts_with('-') || !made.starts_with(['-', '+', '@']),
                    "{word} became {made}"
                );
            }
        });
        assert!(built > 300);
    }
}
