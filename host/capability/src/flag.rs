//! Flags that stand in for a config, such as `--dir`.

/// A flag that adds one plugin, with its grants, as if a config had it.
pub trait Flag: Send + Sync {
    /// Its name, without the dashes.
    fn name(&self) -> &'static str;

    /// The name of the plugin that it adds.
    fn plugin(&self) -> &'static str;

    /// The TOML that it stands for, or why there is none.
    fn toml(&self, args: &FlagArgs) -> Result<String, String>;

    /// The TOML to keep with each approval, if the approving process will need one. It must hold
    /// no secret.
    fn record(&self) -> Option<String> {
        None
    }

    /// The TOML for the approving process, given what [`record`](Self::record) returned.
    fn restore(&self, recorded: String) -> Result<String, String> {
        Ok(recorded)
    }
}

/// The directories on the command line, which any flag's plugin may be granted.
#[derive(Clone, Default)]
pub struct FlagArgs {
    /// Each is a path, which may end in `:rw` or `:ro`.
    pub dirs: Vec<String>,
    /// Globs to open in each, though they are closed by default.
    pub allow: Vec<String>,
}

impl FlagArgs {
    /// A grant to read one of [`dirs`](Self::dirs).
    pub fn read_only(&self, dir: &str) -> toml::Table {
        let path = dir.strip_suffix(":rw").or(dir.strip_suffix(":ro")).unwrap_or(dir);
        let mut grant = toml::Table::new();
        grant.insert("dir".into(), path.into());
        if !self.allow.is_empty() {
            grant.insert("allow".into(), self.allow.clone().into());
        }
        grant
    }
}
