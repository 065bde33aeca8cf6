import pytest

from headwater_gate.mine.fairness.required_names import Edit, required_names


def spelled(path, before, after, test_path, test, old_test=""):
    found = required_names(
        [Edit(path, before, after)], [Edit(test_path, old_test, old_test + test)]
    )
    return {(required.kind, required.spelled) for required in found}


def in_python(before, after, test):
    return spelled("shop.py", before, after, "test_shop.py", test)


@pytest.mark.parametrize(
    ("path", "after", "test_path", "test", "signature"),
    [
        (
            "shop.py",
            "def net(\n    price: int,\n) -> int:\n    return price * 77\n",
            "test_shop.py",
            "def test_net():\n    assert shop.net(1)\n",
            "def net(price: int) -> int",
        ),
        (
            "shop.go",
            "package shop\nfunc Net(price int) int { return price * 77 }\n",
            "shop_test.go",
            "package shop\nfunc TestNet(t *testing.T) { Net(1) }\n",
            "func Net(price int) int",
        ),
        (
            "shop.ts",
            "export function net(price: number): number { return price * 77 }\n",
            "shop.test.ts",
            "test('net', () => { expect(net(1)).toBe(77) })\n",
            "export function net(price: number): number",
        ),
        (
            "src/lib.rs",
            "pub fn net<'a>(price: &'a u8) -> u8 { price * 77 }\n",
            "tests/net.rs",
            "#[test]\nfn it() { shop::net(&1); }\n",
            "pub fn net<'a>(price: &'a u8) -> u8",
        ),
    ],
)
def test_a_new_function_is_given_without_its_body(path, after, test_path, test, signature):
    assert spelled(path, "", after, test_path, test) == {("signature", signature)}


def test_a_new_file_of_rust_tests_needs_its_module_declared():
    after = "#[cfg(test)]\nmod net_tests;\n"
    found = spelled("src/lib.rs", "", after, "src/net_tests.rs", "#[test] fn it() {}")
    assert found == {("signature", "mod net_tests")}


def test_what_only_comments_and_docstrings_mention_is_not_required():
    after = 'def helper():\n    """Rounds to the nearest cent."""\n'
    test = (
        'def test_it():\n    """Rounds to the nearest cent, by helper."""\n    pass  # helper()\n'
    )
    assert in_python("", after, test) == set()


def test_a_new_parameter_gives_the_signature_and_a_new_annotation_does_not():
    before = "def total(items):\n    return 0\n"
    test = "def test_it():\n    total([], rounding=2)\n"
    wider = in_python(before, "def total(items, *, rounding=0):\n    return 1\n", test)
    assert wider == {("signature", "def total(items, *, rounding=0)")}
    assert in_python(before, "def total(items: dict[str, int]):\n    return 1\n", test) == set()


def test_overloads_and_a_class_that_is_now_exported_are_nothing_new():
    before = (
        "class Cart {\n  add(item: string, count: number): void;\n  add(cart: Cart): void;\n}\n"
    )
    test = "new Cart().add(item, count)\n"
    assert spelled("cart.ts", before, f"export {before}", "cart.test.ts", test) == set()


def test_a_helper_class_that_no_test_names_stays_secret():
    before = "def save(file):\n    file.close()\n"
    after = f"{before}class _Buffer:\n    def close(self):\n        pass\n"
    assert in_python(before, after, "def test_it(file):\n    file.close()\n") == set()


def test_a_name_that_a_test_patches_by_string_is_required():
    test = 'def test_it():\n    patch("shop._fetch_rate")\n'
    found = in_python("", "def _fetch_rate(day):\n    return 1\n", test)
    assert found == {("signature", "def _fetch_rate(day)")}


def test_attributes_are_named_and_private_ones_are_withheld():
    before = "class Cart:\n    def __init__(self):\n        pass\n"
    after = before.replace("pass", "self.coupon = None\n        self._seen = {}")
    test = "def test_it(cart):\n    assert cart.coupon is None and not cart._seen\n"
    assert in_python(before, after, test) == {("name", "coupon"), ("private", "_seen")}


@pytest.mark.parametrize(
    "expected",
    ['"is out of stock"', "\"item 'pen' is out of stock today\"", r'r"out of stock.*\."'],
)
def test_a_message_is_given_whole_however_the_test_matches_it(expected):
    after = 'raise Error(\n    f"item {name!r} is out "\n    "of stock today"\n)\n'
    found = in_python("", after, f"def test_it():\n    raises(match={expected})\n")
    assert found == {("text", "item {name!r} is out of stock today")}


def test_a_message_that_the_starting_commit_has_is_not_required():
    before = 'raise Error("is out of stock")\n'
    after = 'raise Error("the item is out of stock")\n'
    assert in_python(before, after, 'raises(match="out of stock")\n') == set()


@pytest.mark.parametrize(
    ("test_path", "test"),
    [
        ("shop.test.js", "expect(buy).toThrow(/out of stock/)\n"),
        ("snapshots/buy.txt", "Error: out of stock\n"),
    ],
)
def test_patterns_and_snapshots_need_messages_too(test_path, test):
    after = "throw new Error('out of stock') // don't retry\n"
    assert spelled("shop.js", "", after, test_path, test) == {("text", "out of stock")}


def test_a_language_without_a_grammar_still_gives_its_new_names():
    found = spelled("shop.c", "", "int net_price(int p) { return p; }", "t.c", "net_price(1);")
    assert found == {("name", "net_price")}
