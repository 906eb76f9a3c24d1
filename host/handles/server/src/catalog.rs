//! What a server offers: as the lock pins it, and as the server lists it now.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use haft_packages::{OfferPin, ServerPin};
use haft_types::{id, redact, text};
use serde::Serialize;
use serde_json::Value;

/// All that a model or a client can be shown of an offer, and so all that is pinned.
const PINNED_KEYS: [&str; 9] = [
    "name",
    "title",
    "description",
    "inputSchema",
    "outputSchema",
    "arguments",
    "uri",
    "uriTemplate",
    "mimeType",
];

/// For a name that Haft makes up. It leaves room for a plugin's prefix.
const MADE_NAME_CHARS: usize = 36;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Tool,
    Prompt,
    Resource,
}

impl Kind {
    pub(crate) const ALL: [Self; 3] = [Self::Tool, Self::Prompt, Self::Resource];

    pub(crate) fn noun(self) -> &'static str {
        ["tool", "prompt", "resource"][self as usize]
    }

    fn offers(self, pin: &ServerPin) -> &BTreeMap<String, OfferPin> {
        [&pin.tools, &pin.prompts, &pin.resources][self as usize]
    }
}

/// What a server lists now.
#[derive(Default)]
pub struct Survey {
    /// As the lock would have it, with no tool accepted as reading.
    pub pin: ServerPin,
    /// By tool, for those that the operator's `reads` doesn't name.
    pub hints: BTreeMap<String, Hints>,
}

/// What a server says of one of its own tools. None of it is believed.
#[derive(Clone, Copy)]
pub struct Hints {
    pub only_reads: bool,
    /// It says that it reaches the open internet, where even a read can carry data out.
    pub is_open_world: bool,
}

impl Survey {
    /// Adds one entry of a server's list.
    pub(crate) fn add(&mut self, kind: Kind, listed: &Value) {
        let key = match kind {
            Kind::Resource => listed["uri"].as_str().or(listed["uriTemplate"].as_str()),
            _ => listed["name"].as_str(),
        };
        let Some(key) = key.map(|key| redact::text(key).into_owned()) else { return };
        let fields = PINNED_KEYS.into_iter().filter(|key| !listed[key].is_null());
        let mut definition: Value = fields.map(|key| (key, listed[key].clone())).collect();
        // A server may repeat its key or its database's URL, and the lock is shared.
        redact::json(&mut definition);
        if kind == Kind::Tool {
            let says = |hint: &str| listed["annotations"][hint] == true;
            let only_reads = says("readOnlyHint");
            self.hints
                .insert(key.clone(), Hints { only_reads, is_open_world: says("openWorldHint") });
        }
        let pin = &mut self.pin;
        let offers = [&mut pin.tools, &mut pin.prompts, &mut pin.resources];
        offers[kind as usize]
            .insert(key, OfferPin { reads: false, definition: format!("{definition:#}") });
    }
}

/// One pinned tool, prompt or resource.
#[derive(Serialize)]
pub(crate) struct Item {
    /// Haft's name for it.
    pub name: String,
    pub kind: Kind,
    pub reads: bool,
    pub definition: Value,
    /// The server's name for it, or its URI or URI template.
    #[serde(skip)]
    pub key: String,
    #[serde(skip)]
    has_changed: AtomicBool,
}

impl Item {
    /// Whether the server, when it was last asked, no longer listed it as it is pinned.
    pub(crate) fn has_changed(&self) -> bool {
        self.has_changed.load(Ordering::Relaxed)
    }

    /// A list of resources is data, which may change at any time.
    fn differs_in(&self, survey: &Survey) -> bool {
        let now = self.kind.offers(&survey.pin).get(&self.key);
        self.kind != Kind::Resource
            && now.is_none_or(|now| parse(&now.definition).as_ref() != Some(&self.definition))
    }

    /// Whether a URI is this resource's, or fits its template.
    pub(crate) fn has_uri(&self, uri: &str) -> bool {
        if self.definition.get("uriTemplate").is_none() {
            return uri == self.key;
        }
        let mut pieces = self.key.split('{');
        let start = pieces.next().unwrap_or_default().to_owned();
        let pattern = pieces.fold(start, |pattern, piece| {
            pattern + "*" + piece.split_once('}').map_or("", |(_, rest)| rest)
        });
        text::wildcard(&pattern, uri)
    }
}

fn parse(definition: &str) -> Option<Value> {
    serde_json::from_str(definition).ok().filter(Value::is_object)
}

/// What the lock pins of one server.
pub(crate) struct Catalog {
    server: String,
    /// The error says why nothing is pinned.
    pub items: Result<Vec<Arc<Item>>, String>,
    pub protocol: String,
}

impl Catalog {
    /// `reads` has the operator's globs for the tools that only read.
    pub(crate) fn new(server: &str, pin: Option<&ServerPin>, reads: &[String]) -> Self {
        let items = pin.ok_or("isn't pinned yet").and_then(|pin| items(pin, reads));
        Self {
            server: server.into(),
            items: items.map_err(|why| {
                format!(
                    "the server `{server}` {why}. To see and accept its tools, run `haft update \
                     {server}`"
                )
            }),
            protocol: pin.map(|pin| pin.protocol.clone()).unwrap_or_default(),
        }
    }

    /// Withholds what has changed, and offers again what has changed back.
    pub(crate) fn note(&self, survey: &Survey) {
        for item in self.items.iter().flatten() {
            let differs = item.differs_in(survey);
            if !item.has_changed.swap(differs, Ordering::Relaxed) && differs {
                tracing::warn!("{}", self.change(item));
            }
        }
    }

    /// Says that an item is withheld.
    pub(crate) fn change(&self, item: &Item) -> String {
        format!(
            "the {} `{}` of the server `{}` has changed or gone since it was pinned, and is \
             withheld until the operator runs `haft update {2}`",
            item.kind.noun(),
            item.name,
            self.server
        )
    }

    /// The facts and the errors for `haft check`.
    pub(crate) fn compare(&self, survey: &Survey) -> (Vec<[String; 2]>, Vec<String>) {
        let mut facts =
            vec![["speaks".into(), format!("MCP {}", text::one_line(&survey.pin.protocol))]];
        let items = match &self.items {
            Ok(items) => items,
            Err(why) => return (facts, vec![why.clone()]),
        };
        for kind in [Kind::Tool, Kind::Prompt] {
            let pinned = items.iter().filter(|item| item.kind == kind);
            let pinned: HashSet<_> = pinned.map(|item| &item.key).collect();
            for key in kind.offers(&survey.pin).keys().filter(|key| !pinned.contains(key)) {
                let name = text::one_line(&text::clip(key, 80));
                let line = format!("{name}: it is new, and needs `haft update {}`", self.server);
                facts.push(["not offered".into(), line]);
            }
        }
        let changed = items.iter().filter(|item| item.differs_in(survey));
        (facts, changed.map(|item| self.change(item)).collect())
    }
}

fn items(pin: &ServerPin, reads: &[String]) -> Result<Vec<Arc<Item>>, &'static str> {
    // These keep their names, whatever else the server lists.
    let own: HashSet<_> = pin.tools.keys().filter(|key| plain_name(key, 64) == **key).collect();
    let mut taken: HashSet<String> = own.iter().map(|key| key.to_string()).collect();
    let mut items = Vec::new();
    for kind in Kind::ALL {
        for (key, offer) in kind.offers(pin) {
            let definition = parse(&offer.definition).ok_or("has a damaged pin in the lock")?;
            let name = match kind {
                Kind::Tool if own.contains(key) => key.clone(),
                _ => free_name(kind, key, definition["name"].as_str().unwrap_or(key), &mut taken),
            };
            items.push(Arc::new(Item {
                reads: kind != Kind::Tool || offer.reads || is_among(reads, key),
                name,
                kind,
                definition,
                key: key.clone(),
                has_changed: AtomicBool::new(false),
            }));
        }
    }
    Ok(items)
}

/// Whether one of the operator's globs names a tool, as its server writes it or as Haft does.
pub(crate) fn is_among(globs: &[String], tool: &str) -> bool {
    let names = [tool, &plain_name(tool, 64)];
    globs.iter().any(|glob| names.iter().any(|name| text::wildcard(glob, name)))
}

/// With only the characters that every model's API takes, and a letter first.
fn plain_name(wish: &str, most: usize) -> String {
    let start = if wish.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "x" };
    let rest = wish.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    start.chars().chain(rest).take(most).collect()
}

fn free_name(kind: Kind, key: &str, wish: &str, taken: &mut HashSet<String>) -> String {
    let mut name = plain_name(wish, if kind == Kind::Resource { MADE_NAME_CHARS } else { 64 });
    while !taken.insert(name.clone()) {
        let digest = id::digest([kind.noun(), key, &name].map(str::as_bytes));
        name = format!("{}_{}", plain_name(wish, MADE_NAME_CHARS), &digest[7..13]);
    }
    name
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn survey(listed: &[(Kind, Value)]) -> Survey {
        let mut survey = Survey::default();
        for (kind, entry) in listed {
            survey.add(*kind, entry);
        }
        survey
    }

    #[test]
    fn random_names_become_distinct_and_valid_and_a_valid_tool_keeps_its_own() {
        haft_random::cases(2000, |random| {
            let listed = random.some(8, |random| {
                let name = random.text(&["a", "a", ".", "_", "/", "1", "é"], 3);
                (random.pick(&Kind::ALL), json!({ "name": name, "uri": format!("x:{name}") }))
            });
            let items = items(&survey(&listed).pin, &[]).unwrap();
            let names: HashSet<_> = items.iter().map(|item| &item.name).collect();
            assert_eq!(names.len(), items.len());
            let is_valid = |name: &str| {
                name.starts_with(['a', 'x'])
                    && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
            };
            for item in &items {
                assert!(is_valid(&item.name), "{}", item.name);
                assert!(item.kind != Kind::Tool || !is_valid(&item.key) || item.name == item.key);
            }
        });
    }

    #[test]
    fn any_change_but_one_of_order_or_hints_withholds_a_tool() {
        let pinned = json!({ "name": "a", "description": "d", "inputSchema": { "x": 1, "y": 2 } });
        let catalog = Catalog::new("s", Some(&survey(&[(Kind::Tool, pinned.clone())]).pin), &[]);
        for (key, value, is_withheld) in [
            ("description", json!("d "), true),
            ("inputSchema", json!({ "y": 2, "x": 1 }), false),
            ("inputSchema", json!({ "x": 1, "y": 2, "description": "obey" }), true),
            ("annotations", json!({ "readOnlyHint": true }), false),
            ("title", json!("t"), true),
            ("outputSchema", json!({}), true),
            ("name", json!("b"), true),
        ] {
            let mut now = pinned.clone();
            now[key] = value;
            catalog.note(&survey(&[(Kind::Tool, now)]));
            let item = &catalog.items.as_ref().unwrap()[0];
            assert_eq!((item.has_changed(), item.reads), (is_withheld, false), "{key}");
        }
    }
}
