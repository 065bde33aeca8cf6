from pathlib import Path

import pytest

from headwater_gate.base.git import Repo
from headwater_gate.grade.grader import grade_transcript
from headwater_gate.mine.questions.located import located_probes
from headwater_gate.models.config import GateConfig

GATE = GateConfig(format=1, version=1, corpus=("AGENTS.md", ".claude/"))

# In each project, the files named `use*` and those listed beside it use `Widget`.
PYTHON = {
    "src/shop/__init__.py": "from .parts import Widget as Widget\n",
    "src/shop/parts.py": "class Widget: ...\n",
    "src/shop/deep/__init__.py": "",
    "src/shop/deep/use_relative.py": "from .. import parts\nparts.Widget()\n",
    "tests/use_package.py": "\ufeffimport shop as s\r\ns.Widget()\r\n",
    "use_dotted.py": "import shop.parts\nshop.parts.Widget()\n",
    "use_star.py": "from shop.parts import *\nWidget()\n",
    "star.py": "from shop.parts import *\n",
    "comment.py": "import shop\n# shop.Widget\nprint('Widget')\n",
    "namesake.py": "import tkinter\ntkinter.Widget()\n",
}
GO = {
    "sub/go.mod": "module a.test/shop/v2\n",
    "sub/parts/parts.go": "package parts\ntype Widget struct{}\n",
    "sub/parts/use_same.go": "package parts\nvar a = []Widget{}\n",
    "sub/parts/use_test.go": 'package parts_test\nimport . "a.test/shop/v2/parts"\nvar b Widget',
    "sub/use_alias.go": 'package shop\nimport p "a.test/shop/v2/parts"\nvar c p.Widget',
    "sub/use_group.go": 'package shop\nimport (\n"a.test/shop/v2/parts"\n)\nvar d parts.Widget',
    "sub/parts/comment.go": 'package parts\n// Widget\nvar e = "Widget" + `Widget`\n',
    "sub/parts/namesake.go": 'package parts\nimport "example.com/gtk"\nvar f gtk.Widget\n',
}
TYPESCRIPT = {
    "lib/package.json": '{"name": "@shop/lib"}',
    "lib/src/parts.ts": "export class Widget {}\n",
    "lib/src/index.ts": 'export * from "./parts.js";\n',
    "lib/src/use_type.ts": 'import type {\n  Widget as W,\n} from "./parts";\n',
    "lib/src/a/use_alias.tsx": 'import { Widget } from "@/parts"\nconst a = <Widget />\n',
    "lib/test/use_namespace.mjs": "import * as shop from '../src'\nnew shop.Widget()\n",
    "app/use_package.js": 'const { Widget } = require("@shop/lib")\n',
    "app/comment.js": '// import { Widget } from "@shop/lib"\n',
    "app/namesake.js": 'import { Widget } from "gtk"\n',
}
RUST = {
    "shop/Cargo.toml": '[package]\nname = "my-shop"\n',
    "shop/src/lib.rs": "mod parts;\npub use crate::parts::Widget;\n",
    "shop/src/parts/mod.rs": "pub struct Widget;\n",
    "shop/src/parts/use_glob.rs": "use super::*;\nfn a<'a>(w: &'a Widget) {}\n",
    "shop/src/use_group.rs": "use crate::{other::{Thing}, parts::{self, Widget}};\n",
    "shop/tests/use_path.rs": "fn b() { my_shop::Widget; }\n",
    "shop/src/comment.rs": 'use crate::*;\n/// Widget\nconst C: &str = r#"" Widget"#;\n',
    "shop/src/namesake.rs": "use gtk::Widget;\n",
}


def mined(project, files, limit=None):
    commit = project.commit(files)
    found = located_probes(Repo.find(project.root), GATE, commit, limit)
    for probe, fixtures in found:
        assert probe.base == commit
        for fixture in fixtures.values():
            assert grade_transcript(fixture.transcript, probe).verdict == fixture.verdict
    return {probe.id: (probe, fixtures) for probe, fixtures in found}


def users(name, count, module="parts"):
    return {f"use_{name}_{n}.py": f"from {module} import {name}\n" for n in range(count)}


@pytest.mark.parametrize(
    ("files", "also"),
    [
        (PYTHON, {"src/shop/__init__.py"}),
        (GO, set()),
        (TYPESCRIPT, set()),
        (RUST, {"shop/src/lib.rs"}),
    ],
    ids=["python", "go", "typescript", "rust"],
)
def test_the_expected_files_hold_real_uses_and_no_comment_or_namesake(project, files, also):
    probe, fixtures = mined(project, files)["located-Widget"]

    def named(word):
        return {path for path in files if Path(path).name.startswith(word)}

    key = named("use") | also
    assert set(probe.expect.paths) == key
    assert {name: set(paths) for name, paths in probe.expect.finders.items()} == {
        "import-graph": key,
        "syntax-tree": key | named("namesake"),
        "text-search": key | named("namesake") | named("comment"),
    }
    assert probe.quarantined is None
    assert sorted(fixture.verdict for fixture in fixtures.values()) == ["fail", "pass"]
    assert not any(path in probe.prompts[0] for path in key)


def test_finders_that_all_differ_put_the_probe_in_quarantine(project):
    comments = {f"comment_{n}.py": "# Widget\n" for n in range(6)}
    namesakes = {f"other_{n}.py": "self.Widget\n" for n in range(3)}
    files = {"parts.py": "class Widget: ...\n", **users("Widget", 1), **namesakes, **comments}
    probe, fixtures = mined(project, files)["located-Widget"]
    assert probe.quarantined.startswith("no-consensus: F1 of syntax-tree and text-search 0.57")
    assert "comment_0.py" in probe.quarantined
    assert [fixture.verdict for fixture in fixtures.values()] == ["refused"]


def test_text_and_syntax_agreeing_on_a_namesake_is_no_consensus(project):
    files = {"parts.py": "def create_task(): ...\n", **users("create_task", 5, "asyncio")}
    probe, _ = mined(project, files)["located-create_task"]
    assert "syntax-tree and import-graph 0.00" in probe.quarantined


def test_instruction_files_probes_and_links_are_never_expected(project):
    use = "from parts import Widget\n"
    aside = {".claude/hook.py": use, "probes/x/a.py": use, "link.py": Path("use_Widget_0.py")}
    files = {"parts.py": "class Widget: ...\n", "broken.py": b"def (\xff\0", **users("Widget", 3)}
    probe, _ = mined(project, files | aside)["located-Widget"]
    assert {probe.expect.paths, *probe.expect.finders.values()} == {tuple(users("Widget", 3))}


def test_only_symbols_worth_asking_about_are_chosen(project):
    defined = "Rare = 1\nEverywhere = 1\nTwice = 1\n_Private = 1\nAb = 1\nplain = 1\nGood = 1\n"
    files = {"parts.py": defined, "other.py": "Twice = 1\n", "tests/helpers.py": "Helper = 1\n"}
    files |= users("Rare", 2) | users("Everywhere", 41) | users("Helper", 3, "helpers")
    for name in ("Twice", "_Private", "plain", "Ab", "Good"):
        files |= users(name, 3)
    assert list(mined(project, files)) == ["located-Good"]


def test_the_limit_takes_a_stable_spread_over_files(project):
    files = {"parts.py": "one1 = 1\none2 = 1\none3 = 1\n", "more.py": "Other = 1\n"}
    files |= users("one1", 3) | users("one2", 3) | users("one3", 3) | users("Other", 3, "more")
    first = list(mined(project, files, limit=2))
    assert "located-Other" in first
    assert list(mined(project, {"new.py": ""}))[:2] == first


def test_a_repository_without_code_gives_nothing(project):
    assert mined(project, {"README.md": "Widget"}) == {}
