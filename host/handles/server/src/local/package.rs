//! `npx` and `uvx` commands, split into an install and a start that needs no registry.

/// Links `$1/server` to the program that `npx` would pick from the one package in `$1`.
const PICK_PROGRAM: &str = r#"
const fs = require("fs"), prefix = process.argv[1];
const [name] = Object.keys(require(prefix + "/package.json").dependencies);
const { bin } = require(`${prefix}/node_modules/${name}/package.json`);
const own = name.split("/").pop();
const bins = typeof bin == "string" ? { [own]: bin } : bin ?? {};
const pick = new Set(Object.values(bins)).size == 1 ? Object.keys(bins)[0] : own;
if (!bins[pick]) {
  console.error(`${name} has no main program. Name one: npx --package ${name} PROGRAM`);
  process.exit(1);
}
fs.symlinkSync("node_modules/.bin/" + pick, prefix + "/server");
"#;

/// Each script takes the folder to install into, a detail of its own, and then the packages.
const NPM: &str = r#"prefix=$1 pick=$2; shift 2
npm install --prefix "$prefix" --cache "$prefix/cache" --no-audit --no-fund --no-update-notifier -- "$@" &&
rm -rf "$prefix/cache" && node -e "$pick" "$prefix""#;

const PYTHON: &str = r#"prefix=$1 version=$2; shift 2
if command -v uv >/dev/null; then
    export UV_PYTHON_INSTALL_DIR="$prefix/python" UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
    uv venv --no-project ${version:+--python "$version"} "$prefix/venv" &&
    uv pip install --python "$prefix/venv" -- "$@"
else
    "python${version:-3}" -m venv "$prefix/venv" &&
    "$prefix/venv/bin/pip" install --quiet --no-cache-dir --disable-pip-version-check -- "$@"
fi"#;

#[derive(Debug, PartialEq)]
pub(super) struct Package {
    script: &'static str,
    /// The script's second argument.
    detail: String,
    specs: Vec<String>,
    /// Relative to the folder that it is installed in.
    program: String,
    /// How many of the command's words come before the server's own arguments.
    pub words: usize,
}

/// A runner's options, and the first word after them.
struct Line<'a> {
    options: Vec<(&'a str, &'a str)>,
    name: &'a str,
    words: usize,
}

impl<'a> Line<'a> {
    /// `switches` change nothing that matters here, and each of `valued` has a value.
    fn parse(words: &[&'a str], switches: &[&str], valued: &[&str]) -> Result<Self, String> {
        let runner = words[0];
        let mut options = Vec::new();
        let mut rest = words[1..].iter().copied();
        while let Some(word) = rest.next() {
            match word.split_once('=') {
                _ if !word.starts_with('-') => {
                    return Ok(Self { options, name: word, words: words.len() - rest.len() });
                }
                Some((option, value)) if valued.contains(&option) => options.push((option, value)),
                None if valued.contains(&word) => options.extend(rest.next().map(|it| (word, it))),
                None if switches.contains(&word) => {}
                _ => {
                    return Err(format!(
                        "Haft installs the package itself, and doesn't know `{runner} {word}`. \
                         Remove that option, or install the server with the profile's `setup` and \
                         name its program here"
                    ));
                }
            }
        }
        Err(format!("`{runner}` needs the name of a package"))
    }

    fn values(&self, names: &[&str]) -> Vec<String> {
        let named = self.options.iter().filter(|(option, _)| names.contains(option));
        named.map(|(_, value)| value.to_string()).collect()
    }
}

impl Package {
    /// `None` for any other command. `words` is the command up to its first secret.
    pub(super) fn of(words: &[&str]) -> Result<Option<Self>, String> {
        match words.first().and_then(|program| program.rsplit('/').next()) {
            Some("npx") => Self::of_npx(words).map(Some),
            Some("uvx") => Self::of_uvx(words).map(Some),
            _ => Ok(None),
        }
    }

    fn of_npx(words: &[&str]) -> Result<Self, String> {
        const PACKAGE: [&str; 2] = ["-p", "--package"];
        let switches = ["-y", "--yes", "-q", "--quiet", "-s", "--silent", "--prefer-offline", "--"];
        let line = Line::parse(words, &switches, &PACKAGE)?;
        let named = line.values(&PACKAGE);
        let (detail, specs, program) = match named.is_empty() {
            true => (PICK_PROGRAM, vec![line.name.into()], "server".into()),
            false => ("0", named, format!("node_modules/.bin/{}", line.name)),
        };
        Ok(Self { script: NPM, detail: detail.into(), specs, program, words: line.words })
    }

    fn of_uvx(words: &[&str]) -> Result<Self, String> {
        let switches = ["-q", "--quiet", "--isolated", "--refresh", "--no-cache", "-n", "--"];
        let line = Line::parse(words, &switches, &["--from", "--with", "-w", "--python", "-p"])?;
        let mut specs = line.values(&["--from"]);
        if specs.is_empty() {
            specs.push(line.name.into());
        }
        // `name@1.2` is uv's own way to write `name==1.2`.
        specs[0] = match specs[0].split_once('@') {
            Some((name, "latest")) => name.into(),
            Some((name, version))
                if version.starts_with(|c: char| c.is_ascii_digit()) && !name.contains(':') =>
            {
                format!("{name}=={version}")
            }
            _ => specs[0].clone(),
        };
        specs.extend(line.values(&["--with", "-w"]));
        let program =
            line.name.split(['@', '=', '<', '>', '~', '!', '[']).next().unwrap_or_default();
        Ok(Self {
            script: PYTHON,
            detail: line.values(&["--python", "-p"]).pop().unwrap_or_default(),
            specs,
            program: format!("venv/bin/{program}"),
            words: line.words,
        })
    }

    pub(super) fn is_node(&self) -> bool {
        self.script == NPM
    }

    /// The command that installs it in the folder `prefix`.
    pub(super) fn install(&self, prefix: &str) -> Vec<String> {
        let start = ["/bin/sh", "-c", self.script, "sh", prefix, &self.detail].map(String::from);
        start.into_iter().chain(self.specs.clone()).collect()
    }

    /// The operator's whole command, with the installed program in place of the runner.
    pub(super) fn argv(&self, prefix: &str, mut command: Vec<String>) -> Vec<String> {
        command.splice(..self.words, [format!("{prefix}/{}", self.program)]);
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_s_command_gives_its_packages_and_its_program() {
        for (command, specs, argv) in [
            ("npx -y @a/b@1.2.3 -y --x=1", "@a/b@1.2.3", "/p/server -y --x=1"),
            ("/opt/bin/npx --package=a -p b c d", "a b", "/p/node_modules/.bin/c d"),
            ("uvx a-b@1.2 --from x", "a-b==1.2", "/p/venv/bin/a-b --from x"),
            ("uvx a@latest", "a", "/p/venv/bin/a"),
            ("uvx a[x]>=2", "a[x]>=2", "/p/venv/bin/a"),
            (
                "uvx --from git+https://g.test/a@1.0 --with=b c",
                "git+https://g.test/a@1.0 b",
                "/p/venv/bin/c",
            ),
        ] {
            let words: Vec<_> = command.split(' ').collect();
            let package = Package::of(&words).unwrap().unwrap();
            assert_eq!(package.specs.join(" "), specs);
            let words = words.iter().map(|word| word.to_string()).collect();
            assert_eq!(package.argv("/p", words).join(" "), argv);
        }
        assert_eq!(Package::of(&["node", "npx"]), Ok(None));
        assert!(Package::of(&["npx", "-y"]).is_err() && Package::of(&["npx", "-c", "a"]).is_err());
    }
}
