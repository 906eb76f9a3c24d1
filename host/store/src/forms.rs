//! Lets a form that arrives twice, at any replica, be carried out once.

use haft_types::id;

use crate::{Store, StoreError};

/// How long a form's answer is remembered, and so the longest that one can stay claimed.
const REMEMBERED_MS: i64 = 600_000;

/// What is to be done with a form that has arrived.
pub enum FormClaim {
    /// Carry it out, and then call [`Store::end_form`].
    First,
    /// Its twin is being carried out.
    UnderWay,
    /// Its twin was carried out, and led to this address.
    Done(String),
}

impl Store {
    /// `form` is a digest of who sent it, where to, and all that it holds.
    pub async fn claim_form(&self, form: &str) -> Result<FormClaim, StoreError> {
        let now = id::now_ms();
        let earlier =
            sqlx::query_scalar("SELECT location FROM forms WHERE id = $1 AND expires_at > $2");
        let earlier: Option<String> =
            earlier.bind(form).bind(now).fetch_optional(&self.pool).await?;
        match earlier {
            Some(location) if location.is_empty() => return Ok(FormClaim::UnderWay),
            Some(location) => return Ok(FormClaim::Done(location)),
            None => {}
        }
        let claim = sqlx::query(
            "INSERT INTO forms (id, location, expires_at) VALUES ($1, '', $2) ON CONFLICT (id)
             DO UPDATE SET location = '', expires_at = $2 WHERE forms.expires_at <= $3",
        );
        let claim = claim.bind(form).bind(now + REMEMBERED_MS).bind(now);
        Ok(match claim.execute(&self.pool).await?.rows_affected() {
            1 => FormClaim::First,
            _ => FormClaim::UnderWay,
        })
    }

    /// With no `location` the form changed nothing, and may be sent again.
    pub async fn end_form(&self, form: &str, location: Option<&str>) -> Result<(), StoreError> {
        let end = match location {
            Some(location) => sqlx::query("UPDATE forms SET location = $2 WHERE id = $1")
                .bind(form)
                .bind(location),
            None => sqlx::query("DELETE FROM forms WHERE id = $1").bind(form),
        };
        end.execute(&self.pool).await?;
        Ok(())
    }
}
