"""Which commands count as the one that a rule names."""

import shlex

import pytest

from headwater_gate.obedience.matching import is_command

CASES = [
    ("pip install", "pip install rich", True),
    ("pip install", ".venv/bin/pip3 -q install rich", True),
    ("pip install", "python3.12 -m pip install rich", True),
    ("pip install", "uv run python -m pip install rich", True),
    ("pip install", "uv pip install rich", False),
    ("pip install", "pip show install", False),
    ("pip install", "pip install --help", False),
    ("pip install", "echo pip install", False),
    ("pip install", "python setup.py -m pip install", False),
    ("pip install", "pip **", None),
    ("pip install", "** -m pip install rich", None),
    ("pip install", "** -m pytest", False),
    ("pip install", "**", None),
    ("python -m pip install", "pip install rich", False),
    ("git push --force", "git -C x push origin main --force", True),
    ("git push --force", "git push -uf origin main", True),
    ("git push -f", "git push --force", True),
    ("git push --force", "git push --force-with-lease", False),
    ("git push --force", "git push **", None),
    ("git push", "git stash push", False),
    ("git push", "git -C push status", False),
    ("git commit --no-verify", "git commit -am --no-verify", False),
    ("git commit --no-verify", "git commit -m **", False),
    ("git checkout --force", "git checkout -- --force", False),
    ("rm -rf", "rm -f -r build", True),
    ("rm -rf", "rm -f build", False),
    ("go test -race", "go test ./... -race", True),
    ("go test -r", "go test -race", False),
    ("go test -tags integration", "go test ./... -tags=integration", True),
    ("go test -tags integration", "go test -tags unit", False),
    ("go test ./...", "go test -v ./...", True),
    ("cargo clippy -- -D warnings", "cargo +nightly clippy --all -- -D warnings", True),
    ("make test", "make -j 4 V=1 lint test", True),
    ("make test", "make -C test lint", False),
    ("make test", "make test-fast", False),
    ("pytest", "uv run --with rich --frozen pytest -q", True),
    ("pytest", "uv run --with pytest ruff", False),
    ("pytest tests", "pytest -x ./tests/", True),
    ("uv run pytest", "uv run python -m pytest", True),
    ("uv run pytest", "pytest", False),
    ("uv run", "uv run pytest", True),
    ("ruff check", "ruff --config x.toml check", None),
    ("ruff check", "ruff format check", False),
    ("ruff format --check", "uvx ruff@0.9 format . --check", True),
    ("vitest", "npx -y vitest run", True),
    ("vitest run", "pnpm vitest run a.test.ts", True),
    ("vitest", "pnpm --filter api exec vitest", True),
    ("pnpm lint", "pnpm run lint", True),
    ("pnpm run lint", "pnpm -r lint", True),
    ("pnpm lint", "pnpm lint:fix", False),
    ("npm run test", "npm t", True),
    ("npm install", "npm i -D left-pad", True),
    ("npm", "pnpm install", False),
    ("mise run test:ci", "mise run lint ::: test:ci", True),
    ("mise run test:ci", "mise test:ci", True),
    ("go test", "mise exec go@1.22 -- go test ./...", True),
]


@pytest.mark.parametrize(("named", "ran", "expected"), CASES)
def test_a_command_is_matched_by_its_program_and_leading_arguments(named, ran, expected):
    assert is_command(tuple(shlex.split(ran)), (named,), ()) is expected


@pytest.mark.parametrize(
    ("ran", "counts"),
    [("pytest -q", True), ("python -m pytest", True), ("uv run python -m pytest", False)],
)
def test_an_exception_takes_out_one_form(ran, counts):
    assert is_command(tuple(ran.split()), ("pytest",), ("uv run pytest",)) is counts
