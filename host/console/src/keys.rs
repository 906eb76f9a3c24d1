//! Sign-in links and sessions. They are kept as tokens whose audience no agent's endpoint takes.

use haft_store::{Store, StoreError, Token};
use haft_types::{Span, id};

const AUDIENCE: &str = "console ";
const SECOND_CLICK: Span = Span::seconds(60);
const OPERATOR_LASTS: Span = Span::seconds(12 * 3600);

/// Whether a token is one of the console's.
pub fn is_key(token: &Token) -> bool {
    token.audience.starts_with(AUDIENCE)
}

pub struct Keys {
    store: Store,
    realm: String,
    /// An operator's key has every right, so it works only in the process that printed it.
    process: String,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Link,
    Session,
}

impl Keys {
    pub fn new(store: &Store, realm: &str) -> Self {
        Self { store: store.clone(), realm: realm.into(), process: id::new() }
    }

    /// Returns the link's path. It works once, and the session that it starts ends after `lasts` from now.
    pub async fn invite(&self, name: &str, role: &str, lasts: Span) -> Result<String, StoreError> {
        let link = self.token(Kind::Link, name, role, id::now_ms() + lasts.as_ms());
        let key = haft_auth::issue(&self.store, &link).await?;
        Ok(format!("/console/sign-in?key={key}"))
    }

    pub async fn for_operator(&self, name: &str) -> Result<String, StoreError> {
        self.invite(name, "", OPERATOR_LASTS).await
    }

    fn audience(&self, kind: Kind, role: &str) -> String {
        format!("{AUDIENCE}{kind:?} {}", if role.is_empty() { &self.process } else { &self.realm })
    }

    fn token(&self, kind: Kind, name: &str, role: &str, expires_at: i64) -> Token {
        Token {
            id: id::new(),
            audience: self.audience(kind, role),
            subject: name.into(),
            role: role.into(),
            created_at: id::now_ms(),
            expires_at,
            revoked_at: None,
        }
    }

    pub(crate) async fn find(&self, kind: Kind, key: &str) -> Result<Option<Token>, StoreError> {
        let found = self.store.token(&id::digest([key.as_bytes()])).await?;
        Ok(found.filter(|token| {
            token.audience == self.audience(kind, &token.role)
                && token.revoked_at.is_none()
                && token.expires_at > id::now_ms()
                && !token.is_postdated()
        }))
    }

    /// Uses a link up, and returns its session with that session's key. `None` if it can't be used.
    ///
    /// The key is made from the link and from `page`, a secret of the page that was shown. So a second
    /// click on that page gets the same session, and nobody else who has the link does.
    pub(crate) async fn redeem(
        &self,
        link: &str,
        page: &str,
    ) -> Result<Option<(Token, String)>, StoreError> {
        let key = format!("haft_{}", &id::digest([link.as_bytes(), b" ", page.as_bytes()])[7..]);
        if let Some(link) = self.find(Kind::Link, link).await? {
            let session = self.token(Kind::Session, &link.subject, &link.role, link.expires_at);
            self.store.exchange_token(&link.id, &session, &id::digest([key.as_bytes()])).await?;
        }
        let session = self.find(Kind::Session, &key).await?;
        let is_new = |session: &Token| id::now_ms() - session.created_at < SECOND_CLICK.as_ms();
        Ok(session.filter(is_new).map(|session| (session, key)))
    }

    /// A browser sends a host's cookies to each of its ports, so each config has its own name.
    pub(crate) fn cookie(&self) -> String {
        format!("haft_{}", &id::digest([self.realm.as_bytes()])[7..15])
    }
}
