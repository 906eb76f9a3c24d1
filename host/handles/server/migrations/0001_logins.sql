-- `server` is a digest of the config, the server's name and its URL. `login` is JSON, with the tokens.
CREATE TABLE server_logins (server TEXT PRIMARY KEY, login TEXT NOT NULL);
