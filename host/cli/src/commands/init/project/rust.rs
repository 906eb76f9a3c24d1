//! A Rust project. Clippy and rustfmt come with the language, so every one has them.

use super::{Command, Profile, Project};

pub(super) fn profile(project: Project<'_>) -> Option<Profile> {
    if !project.has("Cargo.toml") {
        return None;
    }
    let commands = vec![
        Command::scratch(
            "run_rust_tests",
            "Run `cargo test`.",
            &[
                r#"argv = ["cargo", "test", "--frozen", "--workspace", ["{filter}"]]"#,
                r#"params.filter = { type = "string", optional = true, description = "Only tests whose names contain this." }"#,
                r#"timeout = "20m""#,
            ],
        ),
        Command::scratch(
            "lint_rust",
            "Run `cargo clippy`.",
            &[
                r#"argv = ["cargo", "clippy", "--frozen", "--workspace", "--all-targets"]"#,
                r#"timeout = "20m""#,
            ],
        ),
        Command::writable(
            "format_rust",
            "Rewrite the project's files with `cargo fmt`.",
            &[r#"argv = ["cargo", "fmt", "--all"]"#],
        ),
    ];
    Some(Profile {
        language: "Rust",
        name: "rust",
        keys: include_str!("rust.toml").into(),
        expect: project.present(&[
            "Cargo.toml",
            "Cargo.lock",
            "rust-toolchain.toml",
            "rust-toolchain",
        ]),
        commands,
        caveat: None,
    })
}
