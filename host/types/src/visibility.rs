//! What a caller or a person can see that others may not.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Mask, Restrictions};

/// Something that the config names, such as an account, and that a person needs a right to before
/// they see or decide what was done with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Asset {
    /// The key in a role's `console` table that lists assets like this one.
    pub kind: String,
    pub name: String,
}

/// A set of [`Asset`]s, as the names of each kind.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Assets(pub BTreeMap<String, BTreeSet<String>>);

impl Assets {
    pub fn contains(&self, asset: &Asset) -> bool {
        self.0.get(&asset.kind).is_some_and(|names| names.contains(&asset.name))
    }

    pub fn iter(&self) -> impl Iterator<Item = Asset> {
        self.0.iter().flat_map(|(kind, names)| {
            names.iter().map(|name| Asset { kind: kind.clone(), name: name.clone() })
        })
    }
}

impl Extend<Asset> for Assets {
    fn extend<I: IntoIterator<Item = Asset>>(&mut self, assets: I) {
        for asset in assets {
            self.0.entry(asset.kind).or_default().insert(asset.name);
        }
    }
}

impl FromIterator<Asset> for Assets {
    fn from_iter<I: IntoIterator<Item = Asset>>(assets: I) -> Self {
        let mut set = Self::default();
        set.extend(assets);
        set
    }
}

/// The data and the assets that a caller can see. As JSON this is a stored format: each run keeps its starter's.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Visibility {
    pub restrictions: Restrictions,
    #[serde(flatten)]
    pub assets: Assets,
}

impl Visibility {
    /// Whether this is at least as open as `other`.
    pub fn covers(&self, other: &Self) -> bool {
        let theirs = &other.restrictions;
        let has_their_scope = self.restrictions.scope.iter().all(|(name, values)| {
            let seen = theirs.scope.0.get(name);
            seen.is_some_and(|seen| seen.iter().all(|value| values.contains(value)))
        });
        let has_no_more_masks = self.restrictions.masks.iter().all(|(column, mask)| {
            theirs.masks.get(column).is_some_and(|their| their == mask || *their == Mask::All)
        });
        has_their_scope
            && has_no_more_masks
            && other.assets.iter().all(|asset| self.assets.contains(&asset))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn with(assets: Value) -> Visibility {
        let mut stored = assets;
        stored["restrictions"] = json!({ "scope": {}, "masks": {} });
        serde_json::from_value(stored).unwrap()
    }

    #[test]
    fn an_asset_is_covered_only_by_one_of_the_same_kind_and_name() {
        let producer = with(json!({ "ledgers": ["north"] }));
        assert!(with(json!({ "ledgers": ["north", "south"] })).covers(&producer));
        for assets in [json!({}), json!({ "ledgers": ["south"] }), json!({ "vaults": ["north"] })] {
            assert!(!with(assets).covers(&producer));
        }
        assert!(with(json!({})).covers(&with(json!({ "ledgers": [] }))));
    }
}
