target := absolute_path(env("CARGO_TARGET_DIR", "target"))
python := target / "python"
with_docker := "tests/rigs/docker.sh " + quote(target / "rigs")

# List the recipes.
help:
    @just --list --unsorted

# Build the release binary.
build: wasm-target
    cargo build --release --locked -p haft
    @echo "Built {{ target }}/release/haft"

# Watch a tool work, and three bad calls being stopped.
demo: build
    "{{ target }}/release/haft" demo

# Run the linters and every test. Arguments go to `cargo test`.
test *args: lint
    cargo test --workspace --locked --no-run
    {{ with_docker }} cargo test --workspace --locked {{ args }}

# Check formatting, and run the linters and type checkers.
lint: setup
    cargo fmt --all --check
    cargo clippy --workspace --all-targets --locked -- -D warnings
    cargo clippy --target wasm32-wasip2 --locked -p haft-fixture-rogue -p haft-fixture-plain -p haft-plugin-demo -- -D warnings
    "{{ python }}/bin/ruff" check --no-cache
    "{{ python }}/bin/ruff" format --no-cache --check
    cd sdk/python && "{{ python }}/bin/mypy" --strict --cache-dir /dev/null --explicit-package-bases --ignore-missing-imports haft haft_build template examples
    cd sdk/js && npm run --silent lint

# Measure a release build. Name benchmarks to run only those.
bench *names: setup
    cargo build --release --locked -p haft -p haft-bench
    {{ with_docker }} "{{ target }}/release/haft-bench" "{{ target }}/release/haft" {{ names }}

# Install what the tests need.
setup: wasm-target
    @cargo fmt --version >/dev/null 2>&1 && cargo clippy --version >/dev/null 2>&1 || rustup component add rustfmt clippy
    @tests/rigs/python.sh "{{ python }}"
    @tests/rigs/mail.sh "{{ target }}/rigs"
    @tests/rigs/data.sh "{{ target }}/rigs"
    @tests/rigs/browser.sh
    @tests/rigs/plugins.sh "{{ target }}/rigs"

[private]
wasm-target:
    @test -d "$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2
