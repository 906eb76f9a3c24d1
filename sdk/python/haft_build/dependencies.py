"""The packages in requirements.txt. Only Python code can be bundled."""

from __future__ import annotations

import contextlib
import re
import shutil
from importlib.metadata import Distribution, distributions
from pathlib import Path

from .toolchain import BuildError, holds, run, say

_NATIVE = re.compile(r"\.(so(\.\d+)*|pyd|dylib|dll)$")
#: A requirement that is said to work without its native code.
_PURE = re.compile(r"^\s*([\w.-]+)[^#\n]*#\s*pure\s*$", re.MULTILINE)


def install(project: Path, python: Path) -> Path:
    """Returns the folder that they are in."""
    requirements = project / "requirements.txt"
    text = requirements.read_text(encoding="utf-8-sig") if requirements.exists() else ""
    packages = project / ".build/dependencies/site-packages"
    stamp = packages.parent / "requirements.txt"
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    # What a path or another requirements file holds can change while this file doesn't.
    if holds(stamp, text) and not any(
        re.match(r"[-./]|.*file:", line) for line in lines
    ):
        return packages
    shutil.rmtree(packages.parent, ignore_errors=True)
    packages.mkdir(parents=True)
    if lines:
        say("Installing requirements.txt")
        # Asking pip for pure wheels alone would have it fall back to ancient versions in silence.
        with contextlib.chdir(project):
            installed = run(*_pip(python, packages), "--requirement", requirements)
        if installed.returncode:
            raise BuildError(f"pip can't install requirements.txt:\n{installed.stdout}")
        _remove_native_code(
            python, packages, {_normal(name) for name in _PURE.findall(text)}
        )
    stamp.write_text(text, encoding="utf-8")
    return packages


def _pip(python: Path, target: Path) -> list[str | Path]:
    return [
        python,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-compile",
        "--target",
        target,
    ]


def _remove_native_code(python: Path, packages: Path, pure: set[str]) -> None:
    installed = sorted(distributions(path=[str(packages)]), key=lambda each: each.name)
    refused = []
    for package in installed:
        native = [file for file in package.files or () if _NATIVE.search(file.name)]
        if not native:
            continue
        if _normal(package.name) in pure or _use_pure_wheel(python, packages, package):
            for file in native:
                (packages / file).unlink(missing_ok=True)
        else:
            refused.append(package)
    if refused:
        names = "".join(f"\n  {_described(package, installed)}" for package in refused)
        raise BuildError(
            f"a plugin can bundle only pure Python, and these have native code:{names}\n"
            "Replace each in requirements.txt with a pure-Python package, or run that work as a "
            "container's command.\nIf one also works without its native code, as MarkupSafe and "
            f"PyYAML do, list it as `{refused[0].name}  # pure`."
        )


def _use_pure_wheel(python: Path, packages: Path, package: Distribution) -> bool:
    """Some packages publish one beside their compiled wheels."""
    spare = packages.parent / "pure"
    options = ["--no-deps", "--only-binary=:all:", "--platform=any"]
    if run(
        *_pip(python, spare), *options, f"{package.name}=={package.version}"
    ).returncode:
        return False
    shutil.copytree(spare, packages, dirs_exist_ok=True)
    shutil.rmtree(spare)
    return True


def _described(package: Distribution, installed: list[Distribution]) -> str:
    users = [
        other.name
        for other in installed
        for requirement in other.requires or ()
        if "extra" not in requirement.partition(";")[2]
        and _normal(re.split(r"[^\w.-]", requirement)[0]) == _normal(package.name)
    ]
    needed = f", which {' and '.join(dict.fromkeys(users))} needs" if users else ""
    return f"{package.name} {package.version}{needed}"


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
