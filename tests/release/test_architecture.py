"""The paths, names and layers in docs/architecture.md are those of the code."""

import ast
import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")


def locate(path):
    is_outside_package = path.startswith(("tests/", "docs/", "schemas/", "headwater_gate/"))
    return ROOT / path if is_outside_package else ROOT / "headwater_gate" / path


def defined_names(statements):
    """The names that these statements define, with methods as `Class.method`."""
    names = set()
    for statement in statements:
        match statement:
            case ast.ClassDef(name=name):
                names.add(name)
                names.update(f"{name}.{member}" for member in defined_names(statement.body))
            case ast.FunctionDef(name=name):
                names.add(name)
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                names.add(name)
    return names


def test_every_path_exists():
    paths = re.findall(r"`([\w.]+/[\w./]*)`", PAGE)
    assert len(paths) > 50
    assert [path for path in paths if not locate(path).exists()] == []


def test_every_name_is_defined_in_the_file_that_the_page_gives():
    mentions = re.findall(r"`([\w.]+)`\s+in\s+`([\w/]+\.py)`", PAGE)
    assert len(mentions) > 20
    missing = []
    for name, path in mentions:
        if name not in defined_names(ast.parse(locate(path).read_text("utf-8")).body):
            missing.append(f"{name} in {path}")
    assert missing == []


def test_the_table_of_packages_has_the_layers_of_the_import_contract():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    [contract] = [
        each for each in settings["tool"]["importlinter"]["contracts"] if "layers" in each
    ]
    in_contract = {}
    for number, layer in enumerate(contract["layers"], start=1):
        in_contract.update(dict.fromkeys(re.findall(r"\w+", layer), number))
    rows = re.findall(r"^\| (\d+) \| `(\w+)/` \|", PAGE, re.MULTILINE)
    assert {package: int(number) for number, package in rows} == in_contract
