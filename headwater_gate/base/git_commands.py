"""Git through GitPython, for the code that makes branches and commits and talks to remotes.

Importing GitPython takes longer than a whole run of the commit hook, so the guard and the batch
readers use `base.git` instead. No other module may import `git`.
"""

import os
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from headwater_gate.base.debug_log import debug
from headwater_gate.base.git import FIXED_OPTIONS, GitError, Repo

try:
    from git import Git as Git
except ImportError as error:
    # GitPython looks for the program while it is being imported.
    raise GitError(f"cannot start git: {str(error).splitlines()[0]}", "install git") from None


class Login(NamedTuple):
    """Who we are on a GitHub server: the token to fetch and push with, and a name for commits."""

    server: str
    token: str
    name: str
    email: str

    def __repr__(self) -> str:
        return f"Login({self.name} at {self.server})"


def open_git(repo: Repo, login: Login | None = None) -> Git:
    """Return GitPython's commands for a repository, with our fixed settings and the login.

    A command that fails raises GitError. We use GitPython's commands and not its `Repo` objects,
    which read and write .git themselves and so would bypass these settings.
    """
    git = _ConfiguredGit(repo)
    git.update_environment(**repo.env)
    if login:
        git.update_environment(**_login_variables(login))
    return git


class _ConfiguredGit(Git):
    def __init__(self, repo: Repo) -> None:
        super().__init__(repo.root)
        self._wanted_variables = repo.env

    def execute(self, command: Sequence[str], **options: Any) -> str:  # type: ignore[override]
        program, *arguments = command
        with _only_git_variables_in(self._wanted_variables):
            status, output, errors = super().execute(
                [program, *FIXED_OPTIONS, *arguments],
                with_extended_output=True,
                with_exceptions=False,
                **options,
            )
        debug(f"git {' '.join(arguments)} in {self.working_dir}: exit {status}")
        if status:
            raise GitError(f"git {arguments[0]}: {errors.strip()}")
        return str(output)


@contextmanager
def _only_git_variables_in(wanted: Mapping[str, str]) -> Iterator[None]:
    """Take the other GIT_ variables out of this process's environment for a moment.

    GitPython can only add to that environment. A hook's GIT_DIR would then send the commits meant
    for a scratch repository into the user's own. Only `Repo.scratch` leaves variables out, so do
    not open such a repository here while other threads are starting git.
    """
    unwanted = [name for name in os.environ if name.startswith("GIT_") and name not in wanted]
    removed = {name: os.environ.pop(name) for name in unwanted}
    try:
        yield
    finally:
        os.environ.update(removed)


def _login_variables(login: Login) -> dict[str, str]:
    """Pass the token in the environment, so that it is never on disk or in a command line."""
    host = urlsplit(login.server).hostname
    header = f"http.{login.server}/.extraheader"
    credentials = b64encode(f"x-access-token:{login.token}".encode()).decode()
    settings = [
        # The empty value drops a header that the checkout left behind.
        (header, ""),
        (header, f"Authorization: Basic {credentials}"),
        # Submodules are often named by an SSH address, and a runner has no SSH key.
        (f"url.{login.server}/.insteadOf", f"git@{host}:"),
        (f"url.{login.server}/.insteadOf", f"ssh://git@{host}/"),
    ]
    variables = {"GIT_CONFIG_COUNT": str(len(settings))}
    for index, (key, value) in enumerate(settings):
        variables[f"GIT_CONFIG_KEY_{index}"] = key
        variables[f"GIT_CONFIG_VALUE_{index}"] = value
    for role in ("AUTHOR", "COMMITTER"):
        variables[f"GIT_{role}_NAME"] = login.name
        variables[f"GIT_{role}_EMAIL"] = login.email
    return variables
