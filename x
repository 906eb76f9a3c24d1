#!/bin/sh
# Runs a recipe from the justfile, after getting the Rust toolchain and `just` if they are missing.
set -eu
cd "$(dirname "$0")"
rust=1.95
if ! rustc --version 2>/dev/null | grep -q "^rustc $rust\."; then
    rustup toolchain install "$rust" --profile minimal
    export RUSTUP_TOOLCHAIN="$rust"
fi
tools="${XDG_CACHE_HOME:-$HOME/.cache}/haft-build"
PATH="$PATH:$tools/bin"
command -v just >/dev/null || cargo install just --version 1.59.0 --locked --debug --root "$tools"
exec just "$@"
