//! The *sure time*: the clock's time, less the forward jumps that aren't yet believed.
//!
//! A clock that is set a year ahead looks just like a year in which Haft didn't run. Deleting can't
//! be taken back, so it goes by the sure time. A jump is believed once Haft has been in use for as
//! long again, or for a week. If the clock is set back before then, the jump is forgotten.

use serde::{Deserialize, Serialize};

use crate::{Store, StoreError};

const MINUTE: i64 = 60_000;
const DAY: i64 = 24 * 60 * MINUTE;

/// A longer step between two readings is a jump.
pub(crate) const LONGEST_STEP: i64 = 120 * MINUTE;

/// How far the clocks of processes that share a state may differ. What is dated further ahead than
/// this was made while a clock was wrong.
pub(crate) const MOST_SKEW: i64 = 60 * MINUTE;

/// A shorter step isn't written down, which spares most calls a write.
const SHORTEST_STEP: i64 = 10 * MINUTE;

/// The most use that is needed to believe a jump.
const LONGEST_DOUBT: i64 = 7 * DAY;

#[derive(Deserialize, Serialize)]
struct Jump {
    length: i64,
    /// How much more use is needed to believe it.
    doubt: i64,
}

/// Updates the jumps, which are oldest first, for a `step` between two readings of the clock.
fn take_step(jumps: &mut Vec<Jump>, step: i64) {
    if step < 0 {
        let mut back = -step;
        for jump in jumps.iter_mut().rev() {
            let corrected = jump.length.min(back);
            back -= corrected;
            jump.length -= corrected;
            jump.doubt = jump.doubt.min(jump.length);
        }
    } else {
        for jump in jumps.iter_mut() {
            // A second jump mustn't be enough to prove the first.
            jump.doubt -= step.min(DAY);
        }
        if step > LONGEST_STEP {
            jumps.push(Jump { length: step, doubt: step.min(LONGEST_DOUBT) });
        }
    }
    jumps.retain(|jump| jump.doubt > 0);
}

impl Store {
    /// Milliseconds since 1970, by the database's clock.
    pub async fn now(&self) -> Result<i64, StoreError> {
        Ok(sqlx::query_scalar(self.timed("SELECT NOW")).fetch_one(&self.pool).await?)
    }

    /// Reads the database's clock, notes any jump, and returns the sure time.
    pub(crate) async fn sure_time(&self) -> Result<i64, StoreError> {
        let reading = self.timed("SELECT NOW - seen_at, SURE_TIME FROM clock");
        let (step, sure_time): (i64, i64) = sqlx::query_as(reading).fetch_one(&self.pool).await?;
        if step.abs() < SHORTEST_STEP {
            return Ok(sure_time);
        }
        let mut transaction = self.begin_write().await?;
        let (now, seen_at, jumps): (i64, i64, String) =
            sqlx::query_as(self.timed("SELECT NOW, seen_at, jumps FROM clock"))
                .fetch_one(&mut *transaction)
                .await?;
        let mut jumps: Vec<Jump> =
            serde_json::from_str(&jumps).map_err(|error| sqlx::Error::Decode(error.into()))?;
        take_step(&mut jumps, now - seen_at);
        let doubted: i64 = jumps.iter().map(|jump| jump.length).sum();
        sqlx::query("UPDATE clock SET seen_at = $1, jumps = $2, doubted = $3")
            .bind(now)
            .bind(serde_json::json!(jumps).to_string())
            .bind(doubted)
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(now - doubted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const YEAR: i64 = 365 * DAY;

    fn doubted(steps: &[i64]) -> i64 {
        let mut jumps = Vec::new();
        for step in steps {
            take_step(&mut jumps, *step);
        }
        jumps.iter().map(|jump| jump.length).sum()
    }

    #[test]
    fn a_jump_is_doubted_until_it_is_corrected_or_has_lasted() {
        assert_eq!(doubted(&[LONGEST_STEP]), 0);
        assert_eq!(doubted(&[YEAR, YEAR, YEAR]), 3 * YEAR);
        assert_eq!(doubted(&[YEAR, YEAR, -2 * YEAR]), 0);
        assert_eq!(doubted(&[-YEAR, YEAR]), YEAR);
        let hours = |count| vec![60 * MINUTE; count];
        assert_eq!(doubted(&[vec![YEAR], hours(7 * 24 - 1)].concat()), YEAR);
        assert_eq!(doubted(&[vec![YEAR], hours(7 * 24)].concat()), 0);
    }

    #[test]
    fn with_one_call_a_day_pruning_is_only_a_day_behind() {
        assert_eq!(doubted(&[DAY; 100]), DAY);
    }
}
