import subprocess
import sys
from pathlib import Path

import pytest

from headwater_gate.probe_files.load import load_probe
from headwater_gate.probe_files.schema import GATE_SCHEMA, PROBE_SCHEMA, RULES_SCHEMA, write_schemas
from headwater_gate.probe_files.write import write_probe
from tests.support.sample_probes import FIND, FIX, GATE_YML, SAMPLE_FILES, swap

SCHEMAS = Path(__file__).parents[2] / "schemas"
REFRESH = (
    "python -c \"from headwater_gate.probe_files.schema import *; write_schemas(Path('schemas'))\""
)


def test_the_published_schemas_are_current(tmp_path):
    write_schemas(tmp_path)
    for name in (GATE_SCHEMA, PROBE_SCHEMA, RULES_SCHEMA):
        assert (SCHEMAS / name).read_text() == (tmp_path / name).read_text(), f"run {REFRESH}"


@pytest.mark.parametrize(
    "schema, good, mistake",
    [
        (GATE_SCHEMA, [GATE_YML], swap(GATE_YML, "kind:", "knd:")),
        (PROBE_SCHEMA, [FIND, FIX], swap(FIND, "paths", "identifiers")),
    ],
)
def test_a_validator_takes_a_good_file_and_marks_a_mistake(project, schema, good, mistake):
    argv = [sys.executable, "-m", "check_jsonschema", "--schemafile", SCHEMAS / schema, *good]
    for files, code in ((SAMPLE_FILES, 0), (mistake, 1)):
        project.write(files)
        assert subprocess.run(argv, cwd=project.root, capture_output=True).returncode == code


def test_a_new_probe_points_editors_to_the_schema_beside_it(project):
    project.write(SAMPLE_FILES)
    write_schemas(project.root / "probes")
    write_probe(project.root, load_probe(project.root, "find").model_copy(update={"id": "x"}), {})
    first_line = (project.root / "probes/x/probe.yml").read_text().splitlines()[0]
    assert (project.root / "probes/x" / first_line.partition("$schema=")[2]).is_file()
