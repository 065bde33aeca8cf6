import pytest

from headwater_gate.models import config
from headwater_gate.workspace.trees import File
from headwater_gate.workspace.usage import FileLoaders

PACKAGE = {"src/shop/__init__.py": "", "src/shop/cart.py": ""}


def kind_of(path, files, paths=()):
    tree = {name: File(text.encode()) for name, text in {**PACKAGE, path: "", **files}.items()}
    split = FileLoaders((), {}, config.TestSettings(paths=paths)).within(tree).split([path])
    return next(kind for kind, found in split._asdict().items() if found)


@pytest.mark.parametrize(
    ("path", "reader", "line"),
    [
        ("cases/join.sql", "tests/test_a.py", 'text(f"cases/{name}.sql")'),
        ("sql/deep/join.sql", "tests/conftest.py", 'ROOT / "sql" / name'),
        ("out/a.md", "tests/test_a.py", 'glob("out/*.md")'),
        ("wanted.txt", "tests/test_a.py", 'open("wanted.txt")'),
        ("src/shop/want.json", "tests/test_a.py", 'open("src/shop/want.json")'),
        ("examples/in/a.txt", "tests/test_a.py", 'open("examples/in/%s.txt" % name)'),
        ("golden/a.out", "a_test.go", 'os.ReadFile(filepath.Join("golden", name+".out"))'),
        ("p/a.golden", "p/a_test.go", 'fmt.Sprintf("%s.golden", name)'),
        ("fixtures/in.js", "test/a.test.ts", "read(`${here}/../fixtures/${name}.js`)"),
        ("vectors/a.json", "test/a.test.js", 'import v from "../vectors/a.json"'),
        ("vectors/a1.bin", "test/a.test.js", 'read("vectors/a" + number)'),
        ("vectors/a.hex", "tests/api.rs", 'include_str!("../vectors/a.hex")'),
    ],
)
def test_data_that_only_tests_read_is_theirs(path, reader, line):
    assert kind_of(path, {reader: line}) == "tests"
    assert kind_of(path, {reader: ""}) != "tests"


@pytest.mark.parametrize(
    ("path", "reader", "line"),
    [
        ("src/shop/ab_test.py", "src/shop/cart.py", "from . import (\n  x,  # y\n  ab_test as z)"),
        ("src/shop/test/client.py", "src/shop/cart.py", "from shop.test.client import Client"),
        ("src/shop/test/__init__.py", "src/shop/cart.py", "import shop.test.client"),
        ("src/shop/t_test.py", "src/shop/cart.py", 'import_module("shop.t_test")'),
        ("src/shop/test/a.html", "src/shop/cart.py", 'Path(__file__).parent / "test" / name'),
        ("src/shop/prompts/a.md", "src/shop/cart.py", 'HERE / f"prompts/{name}.md"'),
        ("rates/eu.csv", "src/shop/cart.py", 'open(f"rates/{area}.csv")'),
        ("src/shop/views/a.html", "src/shop/cart.py", 'render("a.html")'),
        ("src/api.spec.ts", "src/index.ts", 'export * from "./api.spec.js"'),
        ("src/test/index.js", "src/main.js", 'require("./test")'),
        ("internal/test/a.go", "main.go", 'import (\n"example.org/m/internal/test"\n)'),
        ("testdata/a.txt", "main.go", "//go:embed testdata/*.txt\nvar files embed.FS"),
        ("src/self_test.rs", "src/lib.rs", "pub mod self_test;"),
        ("src/ab_test.rs", "src/lib.rs", '#[path = "ab_test.rs"]\npub mod trial;'),
    ],
)
def test_what_the_product_loads_is_source_though_tests_read_it_too(path, reader, line):
    files = {"tests/test_a.py": f'open("{path}")'}
    assert kind_of(path, files | {reader: line}) == "sources"
    assert kind_of(path, files) == "tests"


@pytest.mark.parametrize(
    ("path", "reader", "line"),
    [
        ("src/tests.rs", "src/lib.rs", "#[cfg(test)]\nmod tests;"),
        ("tests/test_a.py", "noxfile.py", "import tests.test_a"),
        ("tests/utils.py", "src/shop/cart.py", "import utils\nfrom .tests import utils"),
        ("tests/data/a.txt", "src/shop/cart.py", 'skip(path, "tests")  # "tests/data/a.txt"'),
        ("conftest.py", "src/shop/cart.py", "import conftest"),
        ("p/a_test.go", "main.go", 'import "example.org/m/p"'),
    ],
)
def test_a_mere_mention_does_not_make_a_test_source(path, reader, line):
    assert kind_of(path, {reader: line}) == "tests"


@pytest.mark.parametrize(
    ("path", "line", "kind"),
    [
        ("src/shop/extra.py", 'import shop.extra; open("src/shop/extra.py")', "sources"),
        ("src/shop/logo.svg", 'load("shop")', "sources"),
        ("pyproject.toml", 'open("pyproject.toml")', "other"),
        ("README.md", 'open("README.md")', "other"),
        ("docs/use.md", 'glob("docs/*.md")', "other"),
        ("action.yml", 'open("action.yml")', "sources"),
        ("schemas/a.json", 'open("schemas/a.json")', "sources"),
        ("far/a.txt", "", "other"),
    ],
)
def test_code_and_project_files_never_become_test_data(path, line, kind):
    assert kind_of(path, {"tests/test_a.py": line}) == kind


@pytest.mark.parametrize(
    ("path", "reader", "line"),
    [
        ("src/shop/jobs/speed_test.py", "src/shop/cart.py", 'import_module(f"shop.jobs.{name}")'),
        ("src/shop/jobs/test_mail.py", "src/shop/cart.py", '__import__("shop.jobs." + name)'),
        ("src/shop/test_mail.py", "src/shop/cart.py", 'import_module(f".{name}", __package__)'),
        ("src/shop/jobs/test_mail.py", "src/shop/jobs/__init__.py", "iter_modules(__path__)"),
        ("src/jobs/test.js", "src/main.js", "await import(`./jobs/${name}.js`)"),
        ("src/jobs/ab_test.js", "src/main.js", 'require("./jobs/" + name)'),
    ],
)
def test_a_plugin_is_source_unless_it_declares_tests(path, reader, line):
    assert kind_of(path, {}) == "tests"
    assert kind_of(path, {reader: line}) == "sources"
    declared = "def test_it(): ..." if path.endswith(".py") else "test('it', () => {})"
    assert kind_of(path, {reader: line, path: declared}) == "tests"


@pytest.mark.parametrize(
    "product",
    [
        {"app.py": 'render_template("mail.html")'},
        {"src/shop/tasks.py": 'open("templates/mail.html")'},
        {"src/a.config.js": 'read("templates/mail.html")', "src/a.js": 'import "./a.config.js"'},
        {"tools/send.py": 'open("templates/mail.html")', "tests/test_b.py": "import tools.send"},
    ],
)
def test_data_is_the_products_though_its_reader_is_a_framework_or_named_like_a_tool(product):
    test = {"tests/test_a.py": 'open("templates/mail.html")'}
    assert kind_of("templates/mail.html", test | product) == "sources"


def test_data_that_a_script_regenerates_is_still_the_tests():
    files = {"tests/test_a.py": 'open("out/a.txt")', "scripts/update.py": 'open("out/a.txt")'}
    assert kind_of("out/a.txt", files) == "tests"


@pytest.mark.parametrize(
    ("path", "test", "product", "line"),
    [
        ("internal/testutil/a.go", "a_test.go", "a.go", 'import "x.org/m/internal/testutil"'),
        ("src/test-utils.ts", "src/a.test.ts", "src/a.ts", 'import "./test-utils"'),
        ("src/shop/testutils.py", "tests/test_a.py", "src/shop/cart.py", "import shop.testutils"),
    ],
)
def test_a_helper_outside_the_test_folder_belongs_to_whoever_imports_it(path, test, product, line):
    assert kind_of(path, {test: line}) == "tests"
    assert kind_of(path, {test: line, product: line}) == "sources"


def test_loading_is_followed_through_files_named_like_tests():
    files = {"src/shop/cart.py": "from . import a_test", "src/shop/a_test.py": "import shop.b_test"}
    assert kind_of("src/shop/b_test.py", files) == "sources"


def test_the_users_patterns_have_the_last_word():
    assert kind_of("a.txt", {"tests/test_a.py": 'open("a.txt")'}, ("!a.txt",)) == "sources"
    assert kind_of("a.txt", {"src/shop/cart.py": 'open("a.txt")'}, ("a.txt",)) == "tests"
