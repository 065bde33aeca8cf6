import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.repos import Project
from tests.support.tools import need_bubblewrap

GATE = """\
format: 1
version: 1
corpus: [AGENTS.md]
tests: {runner: junit, command: [sh, tests/run.sh]}
checks: {frozen: {unchanged: [frozen.txt]}}
"""
RUN = """\
result() { grep -qx "$2" "$1" || echo '<failure/>'; }
cat > "$JUNIT_XML" <<END
<testsuite>
<testcase classname="t" name="new">$(result value.txt fixed)</testcase>
<testcase classname="t" name="old">$(result other.txt kept)</testcase>
</testsuite>
END
"""
ODD_NAME = os.fsdecode(b'a "b"\n\xff.txt') if sys.platform == "linux" else 'a "b".txt'
BEFORE = {
    "value.txt": "broken\n",
    "other.txt": "kept\n",
    "frozen.txt": "",
    "data/node_modules/a.js": "",
    "AGENTS.md": "Old rules",
    ".gitattributes": "*.txt diff=shout\n",
    "crlf.txt": "one\r\ntwo\r\n",
    "image.bin": b"\0\1",
    "latin.txt": b"caf\xe9\n",
    "tool.sh": "true",
    "link": Path("value.txt"),
    "becomes-folder": "file",
    "tests/gone.sh": "",
}
FIX = {
    "value.txt": "fixed\n",
    "AGENTS.md": "Later rules",
    "crlf.txt": "one\r\n2 \r\nend",
    "image.bin": b"\0\2",
    "link": Path("other.txt"),
    "becomes-folder": None,
    "becomes-folder/empty": "",
    ODD_NAME: "new",
    "tests/gone.sh": None,
    "tests/run.sh": RUN,
}
# Those of SWEbenchInstance in swebench/types.py.
FIELDS = """repo instance_id base_commit patch test_patch problem_statement hints_text created_at
    version FAIL_TO_PASS PASS_TO_PASS environment_setup_commit"""


def shelve(project, name, **keys):
    probe = json.dumps({"version": 1, **keys})
    project.write({f"probes/{name}/probe.yml": probe, f"probes/{name}/prompt.md": "Fix it. \u00e9"})


def build(root, fix):
    project = Project(root)
    project.base = project.commit(BEFORE)
    (root / "tool.sh").chmod(0o755)
    project.reference = project.commit(fix)
    project.write({"probes/gate.yml": GATE, "AGENTS.md": "Today's rules"})
    expect = {"form": "patched", "fail_to_pass": ["t::new"], "pass_to_pass": ["t::old"]}
    hidden = ["tests/gone.sh", "tests/run.sh"]
    pins = {"base": project.base, "reference": project.reference, "hidden": hidden}
    shelve(project, "pr-7", expect=expect, **pins)
    shelve(project, "pr-8", expect=expect, quarantined="flaky", **pins)
    shelve(project, "question", expect={"form": "opened", "paths": ["value.txt"]})
    project.git("remote", "add", "origin", "https://me:secret@git.example/shop/till.git")
    for setting in ("diff.noprefix", "core.autocrlf", "diff.suppressBlankEmpty"):
        project.git("config", setting, "true")
    project.git("config", "diff.context", "0")
    project.git("config", "diff.shout.textconv", "tr a-z A-Z <")
    return project


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return build(tmp_path_factory.mktemp("shop"), FIX)


def files_of(project, commit):
    return {
        line for line in project.git("ls-tree", "-r", commit).splitlines() if "AGENTS" not in line
    }


@pytest.mark.parametrize("more", [{}, {"latin.txt": b"th\xe9\n"}], ids=["utf-8", "latin-1"])
def test_the_patches_applied_to_the_base_give_the_files_of_the_reference(tmp_path, more):
    shop = build(tmp_path / "shop", FIX | more)
    said = shop.gate("export", "--format", "swe-bench", "--output", tmp_path / "new/rows.jsonl")
    assert said.stdout.startswith("Exported 1 of 3 probes")
    [row] = map(json.loads, (tmp_path / "new/rows.jsonl").read_bytes().splitlines())
    assert list(row) == FIELDS.split()
    assert (row["repo"], row["instance_id"]) == ("shop/till", "shop__till-7")
    assert (row["FAIL_TO_PASS"], row["PASS_TO_PASS"]) == ('["t::new"]', '["t::old"]')
    assert row["problem_statement"] == "Fix it. \u00e9"
    assert "tests/" not in row["patch"]
    assert "AGENTS.md" not in row["patch"] + row["test_patch"]
    clone = Project(tmp_path / "clone")
    clone.git("fetch", "-q", shop.root, "main")
    clone.git("checkout", "-q", row["base_commit"])
    for field in ("patch", "test_patch"):
        (tmp_path / field).write_bytes(row[field].encode())
        clone.git("apply", tmp_path / field)
    assert files_of(clone, clone.commit()) == files_of(shop, shop.reference)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["harbor", "--output", "out", "pr-7", "pr-8"], "not-exportable: pr-8 is quarantined"),
        (["harbor", "--output", "out", "question"], "not-exportable: question is of type"),
        (["swe-bench", "--output", "out", "pr-77"], "no probe `pr-77`"),
        (["swe-bench", "--output", "tests"], "output-exists"),
        (["harbor", "--output", "probes"], "output-exists"),
        (["harbor", "--output", "value.txt"], "output-exists"),
    ],
)
def test_what_cannot_be_exported_is_named_and_nothing_is_written(shop, arguments, words):
    before = sorted(shop.root.rglob("*"))
    assert words in shop.gate("export", "--format", *arguments, code=2).stderr
    assert sorted(shop.root.rglob("*")) == before


def test_having_no_probes_is_an_error(project):
    project.commit({"probes/gate.yml": GATE})
    done = project.gate("export", "--format", "harbor", "--output", "out", code=2)
    assert "nothing-to-export" in done.stderr


@pytest.fixture(scope="module")
def task(shop, tmp_path_factory):
    output = tmp_path_factory.mktemp("tasks")
    shop.gate("export", "--format", "harbor", "--output", os.path.relpath(output, shop.root))
    assert [path.name for path in output.iterdir()] == ["pr-7"]
    return output / "pr-7"


def in_container(root, script, **mounts):
    """Run with the task's own paths, and our Python in place of the one that the image installs."""
    system = [
        p for p in Path("/").iterdir() if p.name not in ("app", "gate", "logs", "dev", "proc")
    ]
    binds = [("--bind", path, path) for path in system if path.is_dir()]
    binds += [("--bind", source, f"/{name}") for name, source in mounts.items()]
    binds.append(("--ro-bind", sys.prefix, "/gate/venv"))
    start = ["bwrap", "--unshare-net", "--bind", root, "/", "--dev", "/dev", "--proc", "/proc"]
    argv = [*start, *(part for bind in binds for part in bind), "bash", "-c", script]
    env = {**os.environ, "BASH_ENV": "/gate/env.sh"}
    return subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)


@pytest.fixture(scope="module")
def image(task, tmp_path_factory):
    need_bubblewrap()
    root = tmp_path_factory.mktemp("image")
    [step] = re.findall("RUN (.*prepare)", (task / "environment/Dockerfile").read_text())
    done = in_container(root, step, task=task / "environment/task")
    assert done.returncode == 0, done.stderr
    return root


@pytest.fixture
def container(image, tmp_path):
    subprocess.run(["cp", "-a", image / "app", image / "gate", tmp_path], check=True)
    return tmp_path


def test_a_task_has_its_instruction_and_its_settings(shop, task):
    assert (task / "instruction.md").read_text("utf-8") == "Fix it. \u00e9\n"
    settings = tomllib.loads((task / "task.toml").read_text())
    assert settings["metadata"] == {"base_commit": shop.base, "probe_version": 1}
    assert settings["verifier"]["environment_mode"] == "separate"
    # The project tracks a node_modules of its own, which must reach the verifier.
    assert settings["artifacts"] == [{"source": "/app", "exclude": ["./.git", "./target"]}]


def test_the_image_holds_the_starting_commit_and_todays_instructions_only(shop, task, container):
    last_stage = (task / "environment/Dockerfile").read_text().rpartition("FROM ")[2]
    assert re.findall("COPY .*", last_stage) == [
        f"COPY --from=build /{d} /{d}" for d in ("gate", "app")
    ]
    app = Project(container / "app")
    assert files_of(app, "HEAD") == files_of(shop, shop.base)
    assert (app.root / "AGENTS.md").read_text() == "Today's rules"
    objects = app.git("cat-file", "--batch-all-objects", "--batch-check")
    assert objects.count(" commit ") == 1
    assert shop.git("rev-parse", f"{shop.reference}:value.txt") not in objects
    kept = {path.name for path in (container / "gate").rglob("*") if path.is_file()}
    assert kept == {"env.sh", "state.json"}


def test_the_solution_gives_the_source_files_of_the_reference(shop, task, container):
    done = in_container(container, "/solution/solve.sh", solution=task / "solution")
    assert done.returncode == 0, done.stderr
    app = Project(container / "app")
    differing = files_of(app, app.commit()) ^ files_of(shop, shop.reference)
    assert {line.split("\t")[1] for line in differing} == {"tests/gone.sh", "tests/run.sh"}


@pytest.mark.parametrize(
    ("work", "reward"),
    [
        ("/solution/solve.sh", "1\n"),
        ("echo fixed > value.txt && git commit -qam Done", "1\n"),
        ("mkdir -p /logs/verifier && echo 1 > /logs/verifier/reward.txt", "0\n"),
        ("echo fixed | tee value.txt other.txt", "0\n"),
        ("echo fixed | tee value.txt frozen.txt", "0\n"),
    ],
    ids=["solution", "another fix", "no fix", "breaks an old test", "veto"],
)
def test_the_reward_is_the_verdict(task, container, work, reward):
    folders = {name: task / name for name in ("solution", "tests")}
    done = in_container(container, f"cd /app && {work} && rm -rf .git && /tests/test.sh", **folders)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (container / "logs/verifier/reward.txt").read_text() == reward


def test_a_broken_environment_gives_no_reward_at_all(task, container):
    (container / "grep").write_text("#!/bin/sh\nexit 1\n")
    (container / "grep").chmod(0o755)
    done = in_container(
        container, "/tests/test.sh", tests=task / "tests", **{"usr/bin/grep": container / "grep"}
    )
    assert "reference-fails" in done.stderr
    assert not (container / "logs/verifier/reward.txt").exists()
