"""Go: the downloaded modules, and a build cache of them and of the standard library."""

import json
import os
import re
import shlex
import shutil
from functools import partial
from pathlib import Path

from headwater_gate.environments import cache
from headwater_gate.environments.commit_files import CommitFiles
from headwater_gate.environments.toolchains.commands import tool_output
from headwater_gate.environments.toolchains.context import BuildContext
from headwater_gate.environments.toolchains.go_dropped import keep_dropped
from headwater_gate.environments.toolchains.installer import copy_into
from headwater_gate.environments.toolchains.interface import Prepared
from headwater_gate.models.record import digest
from headwater_gate.sandbox.job import JobResources, Mount

_MANIFESTS = ("go.mod", "go.sum", "go.work", "go.work.sum")
_SOURCES = ("GOPROXY", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB")
_COMPILE_TESTING = "cd ~ && go list -e -export %s testing testing/internal/testdeps >/dev/null"
# The project's own files go first, so that none of its code can end up in the cache.
_COMPILE_DEPENDENCIES = """
flags=%s
others=$(go list -e -deps -test $flags -f '{{if .Standard}}{{.ImportPath}}{{else}}{{with .Module}}
{{if not (or .Main .Replace)}}{{$.ImportPath}}{{end}}{{end}}{{end}}' ./... | grep -v ' ')
find %s -name '*.go' ! -path '*/vendor/*' -delete
go list -e -export $flags testing testing/internal/testdeps $others >/dev/null
"""


def installs(project: CommitFiles, directory: str) -> list[str]:
    return ["true" if project.has(directory, "vendor/modules.txt") else "go mod download"]


def prepare(context: BuildContext) -> Prepared:
    """Download the modules of both commits, and compile them once."""
    go = json.loads(
        tool_output("go", "env", "-json", "GOROOT", "GOVERSION", "CGO_ENABLED", *_SOURCES)
    )
    root = Path(go["GOROOT"]).resolve()
    tools = JobResources(
        (Mount(root),), path=(f"{root}/bin",), env={"CGO_ENABLED": go["CGO_ENABLED"]}
    )
    install_steps = context.install_steps(installs, _MANIFESTS, ".")
    compiler = [go["GOVERSION"], go["CGO_ENABLED"], *_build_flags(context)]
    context.identity.append(compiler)
    online = tools + JobResources(env={name: go[name] for name in _SOURCES})
    testing = digest(["go testing", str(root), compiler])
    shared = context.cached(str(root), partial(_install, context, install_steps, online, testing))

    def attach(tree: Path, home: Path) -> JobResources:
        # Go needs to write its cache: links let it add entries and change none.
        shutil.copytree(shared / "build", home / ".cache/go-build", copy_function=os.symlink)
        (home / ".cache/go-build/trim.txt").unlink(missing_ok=True)
        env = {
            "GOMODCACHE": str(shared / "modules"),
            "GOCACHE": f"{context.sandbox.home_path(home)}/.cache/go-build",
            "GOPROXY": "off",
        }
        return tools + JobResources((Mount(shared),), path=(str(shared / "bin"),), env=env)

    return Prepared(attach, lambda job, changed: keep_dropped(context, job.tree))


def _build_flags(context: BuildContext) -> list[str]:
    """The options in `tests.args` that decide which packages are compiled, and how."""
    return [arg for arg in context.settings.args if re.fullmatch(r"--?(race|tags=\S+)", arg)]


def _compile_testing(context: BuildContext, tools: JobResources, target: Path) -> None:
    """Compile the part of the standard library that every test needs, outside any module."""
    with context.install_dir(context.start, target) as checkout:
        command = _COMPILE_TESTING % shlex.join(_build_flags(context))
        checkout.run([command, "true"], tools + JobResources(env={"GOCACHE": str(target)}))


def _install(
    context: BuildContext,
    install_steps: list[tuple[CommitFiles, list[str]]],
    tools: JobResources,
    testing: str,
    shared: Path,
) -> None:
    """Fill `shared`. Its build cache starts as a copy of the cache entry named `testing`."""
    compiled = cache.get_or_build(testing, partial(_compile_testing, context, tools), context.held)
    copy_into(compiled, shared / "build")
    folders = {"GOMODCACHE": "modules", "GOCACHE": "build", "GOBIN": "bin"}
    installer = tools + JobResources(
        env={name: str(shared / part) for name, part in folders.items()}
    )
    flags = shlex.quote(" ".join(_build_flags(context)))
    for project, attempts in install_steps:
        with context.install_dir(project, shared) as checkout:
            # A setup of the user's may compile the project, so it gets a cache that is thrown away.
            throwaway_cache = {"GOCACHE": f"{context.sandbox.home_path(checkout.home)}/go-build"}
            checkout.run(attempts, installer + JobResources(env=throwaway_cache))
            tree = shlex.quote(context.sandbox.tree_path(checkout.tree))
            checkout.run([_COMPILE_DEPENDENCIES % (flags, tree), "true"], installer)
