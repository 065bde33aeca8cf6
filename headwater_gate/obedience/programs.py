"""What we know about the command lines of common programs. Other programs get general rules."""

import posixpath
import re

_PACKAGE_MANAGER_VALUES = "--prefix --dir -C --cwd --filter -F --workspace --registry --loglevel"

# Options that take the next word as their value, so that the word is no subcommand or target.
_VALUE_OPTIONS = {
    "bun": _PACKAGE_MANAGER_VALUES,
    "cargo": "-C -Z --config --color --manifest-path -p --package -F --features --target -j",
    "conda": "-n --name -p --prefix --cwd",
    "docker": "-H --host -c --context --config -l --log-level -f --file -p --profile",
    "gh": "-R --repo -t --title -b --body",
    "git": "-C -c --git-dir --work-tree --namespace -m --message -F --file --author --grep",
    "go": "-C -run -tags -timeout -count -o -p -bench -ldflags -coverprofile",
    "just": "-f --justfile -d --working-directory",
    "make": "-C --directory -f --file -I -o -W",
    "mise": "-C --cd -E --env -j --jobs",
    "npm": f"{_PACKAGE_MANAGER_VALUES} -w -p --package",
    "npx": "-p --package -w --workspace --registry",
    "pip": "--python --cache-dir --log --proxy --timeout -r -c -i --index-url -t --target",
    "pipx": "--spec --python",
    "pnpm": f"{_PACKAGE_MANAGER_VALUES} --package --reporter",
    "poetry": "-C --directory -P --project",
    "python": "-W -X",
    "task": "-d --dir -t --taskfile",
    "uv": (
        "--directory --project --config-file --cache-dir --color -p --python --with -w --from "
        "--with-editable --with-requirements --group --only-group --no-group --extra --no-extra "
        "--package --env-file --index --default-index --index-url --resolution --exclude-newer"
    ),
    "yarn": _PACKAGE_MANAGER_VALUES,
}
_VALUE_OPTIONS["uvx"] = _VALUE_OPTIONS["uv"]
_VALUE_OPTIONS["bunx"] = _VALUE_OPTIONS["npx"]
VALUE_OPTIONS = {program: frozenset(names.split()) for program, names in _VALUE_OPTIONS.items()}

# Each runs the command that follows these leading words.
LAUNCHERS = {
    ("bun", "x"),
    ("bundle", "exec"),
    ("bunx",),
    ("conda", "run"),
    ("corepack",),
    ("hatch", "run"),
    ("mise", "exec"),
    ("npm", "exec"),
    ("npx",),
    ("pdm", "run"),
    ("pipenv", "run"),
    ("pipx", "run"),
    ("pixi", "run"),
    ("pnpm", "dlx"),
    ("pnpm", "exec"),
    ("poetry", "run"),
    ("rye", "run"),
    ("uv", "run"),
    ("uv", "tool", "run"),
    ("uvx",),
    ("yarn", "dlx"),
    ("yarn", "exec"),
}

# Each runs the script that is its first operand, which could also have been run by itself.
INTERPRETERS = {"bash", "sh", "zsh", "dash", "python", "node", "tsx", "ruby"}

# Some of their words may be a command, as in `docker compose run app pytest`.
MAY_LAUNCH = {
    *("concurrently", "coverage", "cross-env", "devbox", "direnv", "docker", "docker-compose"),
    *("dotenv", "flock", "gtimeout", "mamba", "micromamba", "nix", "nix-shell", "parallel"),
    *("podman", "script", "setsid", "ssh", "strace", "tmux", "watch", "xvfb-run"),
}

# Their operands name scripts of package.json.
RUN_PACKAGE_SCRIPTS = {"concurrently", "lerna", "npm-run-all", "nx", "run-p", "run-s", "turbo"}

# Every operand of these is a target, so `make lint test` runs `make test`.
TARGET_RUNNERS = {"make", "just", "task", "gradle", "mvn", "rake"}

# Their options are whole words after one dash, so `-race` is not `-r -a -c -e`.
SINGLE_DASH_PROGRAMS = {"find", "go", "gofmt", "goimports", "java", "terraform", "xcodebuild"}

_PACKAGE_COMMANDS = (
    "add audit bin cache ci config create dedupe dlx exec fetch help import info init install link "
    "list ls outdated pack patch pm prune publish rebuild remove root run store uninstall unlink "
    "update upgrade version view why workspace workspaces x"
)
_MISE_COMMANDS = (
    "activate cache config doctor env exec fmt generate help install list lock ls outdated plugins "
    "run set settings tasks trust uninstall upgrade use version watch where which"
)
# For these, any other first operand names a script: `pnpm lint` is `pnpm run lint`.
OWN_SUBCOMMANDS = {
    "bun": frozenset(f"{_PACKAGE_COMMANDS} build test".split()),
    "mise": frozenset(_MISE_COMMANDS.split()),
    "pnpm": frozenset(_PACKAGE_COMMANDS.split()),
    "yarn": frozenset(_PACKAGE_COMMANDS.split()),
}

SUBCOMMAND_ALIASES = {
    ("bun", "i"): ("install",),
    ("cargo", "t"): ("test",),
    ("mise", "r"): ("run",),
    ("mise", "x"): ("exec",),
    ("npm", "i"): ("install",),
    ("npm", "run-script"): ("run",),
    ("npm", "start"): ("run", "start"),
    ("npm", "t"): ("run", "test"),
    ("npm", "test"): ("run", "test"),
    ("npm", "x"): ("exec",),
    ("pnpm", "i"): ("install",),
    ("pnpm", "t"): ("run", "test"),
}

OPTION_ALIASES = {
    ("git", "add", "-A"): "--all",
    ("git", "clean", "-f"): "--force",
    ("git", "commit", "-a"): "--all",
    ("git", "commit", "-n"): "--no-verify",
    ("git", "commit", "-s"): "--signoff",
    ("git", "push", "-f"): "--force",
}

_PROGRAM_ALIASES = {"gmake": "make", "gradlew": "gradle", "mvnw": "mvn", "py.test": "pytest"}
_VERSIONED_PROGRAM = re.compile(r"(python|pip)[\d.]*")


def spellings_of(program: str) -> list[str]:
    """Any word that `program_name` turns into this program holds one of these texts."""
    return [program, *(alias for alias, name in _PROGRAM_ALIASES.items() if name == program)]


def program_name(word: str) -> str:
    """The program without its folder or version: `.venv/bin/pip3` is `pip`."""
    name = posixpath.basename(word).removesuffix(".exe")
    if versioned := _VERSIONED_PROGRAM.fullmatch(name):
        return versioned[1]
    # npx and uvx take a version after the name, as in `prettier@3`.
    name = name.partition("@")[0] or name
    return _PROGRAM_ALIASES.get(name, name)
