-- `since` by the state's sure time, which leaves out a recent jump of the clock.
ALTER TABLE triggers ADD COLUMN sure_since BIGINT;
