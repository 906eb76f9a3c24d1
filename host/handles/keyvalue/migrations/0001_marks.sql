-- A JSON list of the marks that its writer had. With NULL, it has both kinds.
ALTER TABLE value_entries ADD COLUMN marks TEXT;
