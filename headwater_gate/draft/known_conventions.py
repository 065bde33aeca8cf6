"""The table of widespread conventions: how people word each, and the line that breaks it."""

from typing import NamedTuple

from headwater_gate.draft.code import IN_CODE
from headwater_gate.draft.scope import TYPESCRIPT
from headwater_gate.draft.wording import MUST, NEVER

NO = rf"(?:no |{NEVER}(?:(?:us|add|writ|creat|introduc)(?:e|ing) |add )?)"
_USE = rf"{MUST}*(?:only )?(?:use |write )"
_MODULES = (*TYPESCRIPT, "js", "jsx", "mjs")
_PYTHON = ("py",)
_GO = ("go",)
_LOG_CALL = r"""\b(s?log|logger|logging)\.(?i:debug|info|warn|warning|error)f?\(f?["']"""


class _Convention(NamedTuple):
    name: str
    wording: str
    endings: tuple[str, ...]
    """The kinds of file that it is about. None are given if it holds for any language."""
    forbidden: str
    breaks: str
    obeys: str
    only_tests: bool = False


CONVENTIONS = (
    _Convention(
        "no-commonjs",
        rf"{NO}commonjs|(?:{_USE})?(?:esm|es modules)[ -]only"
        rf"|{_USE}(?:esm|es modules)(?: syntax)?"
        r"(?:,? (?:not|never|instead of) commonjs| and modern \w+)?",
        _MODULES,
        IN_CODE + r"((?<![\w.])require\(['\"]|\bmodule\.exports\b)",
        'const fs = require("fs");',
        'import fs from "node:fs";',
    ),
    _Convention(
        "import-extensions",
        rf"(?:{_USE})?explicit (?:\.\w+ |file )?extensions (?:in|for|on) (?:all |relative )*"
        r"import(?:s| paths| statements)",
        _MODULES,
        IN_CODE + r"\bfrom ['\"]\.\.?/([^'\"]*/)?[^'\"./]+['\"]",
        'import { add } from "./math";',
        'import { add } from "./math.ts";',
    ),
    _Convention(
        "no-default-exports",
        rf"{NO}default exports?|{_USE}named exports,? (?:not|never|instead of) default exports",
        _MODULES,
        r"^\s*export default\b",
        "export default add;",
        "export { add };",
    ),
    _Convention(
        "no-non-null-assertions",
        rf"{NO}non-null assertions?",
        TYPESCRIPT,
        IN_CODE + r"[\w)\]]!(\.\w|\[|;$)",
        "user!.name",
        "user?.name",
    ),
    _Convention(
        "no-enums",
        rf"{NO}(?:typescript )?enums",
        TYPESCRIPT,
        r"^\s*(export )?(const )?enum\s+\w",
        "export enum Color {",
        'type Color = "red";',
    ),
    _Convention(
        "no-wildcard-imports",
        rf"{NO}(?:(?:wildcard|star) imports|from \w+ import \*)",
        (),
        r"^\s*(from \S+ import \*|import \S+\.\*|use \S+::\*)",
        "from math import *",
        "from math import pi",
    ),
    _Convention(
        "no-relative-imports",
        rf"{NO}relative imports|{_USE}absolute imports(?:,? (?:not|never) relative(?: \w+)?)?",
        (*_PYTHON, *_MODULES),
        r"^\s*from \.\S* import\b|\bfrom ['\"]\.\.?/",
        "from .models import User",
        "from app.models import User",
    ),
    _Convention(
        "imports-at-top",
        rf"{NO}(?:inline|local|function-level) imports|(?:{MUST}*(?:put|place|keep) )?(?:all )?"
        r"imports (?:(?:must|should) (?:be|go) |go |belong )?at the top(?: of (?:the|each) \w+)?",
        _PYTHON,
        # Imports under `if TYPE_CHECKING:` are indented once too, so only deeper ones count.
        r"^\s{8,}(import \w[\w.]*$|from [\w.]+ import\b)",
        "        import json",
        "import json",
    ),
    _Convention(
        "no-bare-except",
        rf"{NO}(?:a )?bare excepts?:?(?: clauses| blocks)?",
        _PYTHON,
        r"^\s*except\s*:",
        "except:",
        "except ValueError:",
    ),
    _Convention(
        "no-print",
        rf"{NO}print (?:statements|calls)",
        _PYTHON,
        r"^\s*print\(",
        'print("done")',
        'logger.info("done")',
    ),
    _Convention(
        "type-annotations",
        rf"{MUST}*(?:use|add) (?:python with )?type (?:hints|annotations)"
        r"(?: everywhere| (?:for|on) (?:all|every) functions?(?: signatures)?)?"
        r"|(?:all )?(?:functions|code) must have type (?:hints|annotations)"
        r"|type (?:hints|annotations) (?:are )?required(?: for all (?:code|functions))?",
        _PYTHON,
        r"^\s*(async )?def (?!test_)\w+\((?!(self|cls)?\))[^:]*\):",
        "def add(a, b):",
        "def add(a: int, b: int) -> int:",
    ),
    _Convention(
        "no-emojis",
        rf"{NO}emojis?",
        (),
        r"[\U0001F300-\U0001FAFF\u2705\u274C]",
        'print("\U0001f680 done")',
        'print("done")',
    ),
    _Convention(
        "no-tabs",
        rf"{NO}tabs|(?:{_USE}|indent with )(?:\d )?spaces(?: for indentation)?"
        r",? (?:not|never) tabs",
        (*_PYTHON, *_MODULES),
        r"^\t",
        "\treturn 1",
        "    return 1",
    ),
    _Convention(
        "no-any",
        rf"{NO}(?:the )?any types?",
        TYPESCRIPT,
        IN_CODE + r"(:\s*|\bas\s+|<)any\b(?!\s+\w|\()",
        "let value: any;",
        "let value: unknown;",
    ),
    _Convention(
        "no-namespaces",
        rf"{NO}(?:typescript )?namespaces",
        TYPESCRIPT,
        r"^(export )?namespace\s+[\w.]+\s*\{",
        "export namespace Shapes {",
        "declare namespace Shapes {",
    ),
    _Convention(
        "json-import-attributes",
        rf"{_USE}(?:with \{{ ?.?type.?: .json. ?\}}|import attributes) for \.?json imports",
        _MODULES,
        r"^import (?!type\b).* from ['\"]\.[^'\"]+\.json['\"];?$",
        'import data from "./data.json";',
        'import data from "./data.json" with { type: "json" };',
    ),
    _Convention(
        "no-node-modules",
        rf"{NO}node(?:\.js)?(?:[ -]specific)? (?:apis|built-?ins|built-in modules)",
        _MODULES,
        r"^import (?!type\b).*['\"]node:",
        'import fs from "node:fs";',
        'import type { Stats } from "node:fs";',
    ),
    _Convention(
        "node-prefix",
        rf"{_USE}(?:the )?node: (?:prefix|protocol)"
        r"(?: for (?:all )?(?:node(?:\.js)? )?(?:built-?ins?|imports)(?: modules| imports)?)?",
        _MODULES,
        IN_CODE + r"\bfrom ['\"](fs|fs/promises|path|os|crypto|child_process|https?)['\"]",
        'import fs from "fs";',
        'import fs from "node:fs";',
    ),
    _Convention(
        "no-class-components",
        rf"{NO}class components|{_USE}function(?:al)? components(?: with hooks)?",
        _MODULES,
        IN_CODE + r"\bclass (?!\w*Boundary)\w+ extends (React\.)?(Pure)?Component\b",
        "class Menu extends React.Component {",
        "function Menu() {",
    ),
    _Convention(
        "no-inline-styles",
        rf"{NO}inline styles",
        ("tsx", "jsx"),
        r"\sstyle=\{\{",
        "<p style={{ margin: 0 }}>",
        '<p className="note">',
    ),
    _Convention(
        "f-strings",
        rf"{_USE}f-strings(?: for (?:all )?(?:string )?(?:formatting|interpolation))?",
        _PYTHON,
        IN_CODE + r'"[^"]*"\.format\(\w',
        '"Hello, {}".format(name)',
        'f"Hello, {name}"',
    ),
    _Convention(
        "no-mutable-defaults",
        rf"{NO}mutable default (?:arguments|args|values)",
        _PYTHON,
        r"^\s*(async )?def .*= ?(\[\]|\{\})[,)]",
        "def add(items=[]):",
        "def add(items=None):",
    ),
    _Convention(
        "no-skipped-tests",
        rf"{NO}skipped tests"
        rf"|{NEVER}(?:skip or disable|disable or skip|disable) (?:failing )?tests",
        (),
        r"^\s*((it|test|describe)\.skip\(['\"]|@pytest\.mark\.skip\b|#\[ignore\b)",
        'it.skip("adds", () => {',
        'it("adds", () => {',
        only_tests=True,
    ),
    _Convention(
        "no-mocks",
        rf"{NO}(?:mocks|mocking|mock anything)",
        (),
        IN_CODE + r"(\b(vi|jest)\.mock\(|\b(Magic|Async)Mock\(|\bmock(er)?\.patch\b|@patch\()",
        'vi.mock("./store");',
        "const store = new Store();",
        only_tests=True,
    ),
    _Convention(
        "temp-dir",
        rf"{_USE}t\.tempdir\(\)(?: for (?:a )?temp(?:orary)? (?:dir\w*|files))?",
        _GO,
        IN_CODE + r"\b(os\.MkdirTemp|ioutil\.TempDir)\(",
        'dir, err := os.MkdirTemp("", "a")',
        "dir := t.TempDir()",
        only_tests=True,
    ),
    _Convention(
        "snake-case-json",
        rf"{_USE}snake_case (?:for|in) json (?:field names|fields|tags|keys)",
        _GO,
        r'`.*\bjson:"[^",]*[A-Z]',
        'UserID int `json:"userId"`',
        'UserID int `json:"user_id"`',
    ),
    _Convention(
        "capitalized-logs",
        r"log messages (?:must|should) (?:start|begin) with an? (?:capital|upper-?case) letter",
        (),
        IN_CODE + _LOG_CALL + r"[a-z]+ ",
        'log.Info("saved the file")',
        'log.Info("Saved the file")',
    ),
    _Convention(
        "lower-case-errors",
        r"error (?:messages|strings) (?:must|should) (?:be|(?:start|begin) with(?: a)?) lower-?case"
        r"(?: letters?)?",
        _GO,
        IN_CODE + r'\b(errors\.New|fmt\.Errorf)\("(Failed|Cannot|Could|Invalid|Unable|No)\b',
        'errors.New("Failed to save")',
        'errors.New("failed to save")',
    ),
)
