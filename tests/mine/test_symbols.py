import pytest

from headwater_gate.workspace.symbols import definitions, identifiers

PYTHON = '''\
LIMIT: int = 42
type Pair[T] = tuple[T, T]
if WINDOWS:
    def wrap(
        text,  # secret
        width=80,
    ) -> str:
        # secret
        def local(): ...
class Shape(Base):
    sides = 42
    @property
    def area(self):
        """secret"""
'''
GO = """\
package shapes
const (
    Low, High = 42, 42
)
var ErrBad = errors.New("secret")
type Shape struct {
    Sides int // secret
}
type Sized interface { Size() int }
type Name string
func (s *Shape) Area(scale int) (int, error) { var local = 42 }
"""
TYPESCRIPT = """\
export const LIMIT: number = 42;
export const wrap = async (text: string): Promise<void> => secret(text);
export default function parse(text: string /* secret */) { const local = 42 }
export class Shape extends Base { sides = 42; static area(scale: number) { return 42 } }
interface Options { strict?: boolean }
export type Mode = "on" | "off";
enum Colour { Red, Blue = 42 }
"""
RUST = """\
pub const LIMIT: usize = 42;
pub struct Shape { pub sides: u8 }
impl<T> Sized for Shape { fn area(&self) -> u8 { let local = 42; } }
pub enum Mode { Off, On(u8) }
pub trait Draw { fn draw(&self); }
macro_rules! shout { () => { 42 } }
"""


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        (
            "a.py",
            PYTHON,
            {
                "LIMIT": "LIMIT: int",
                "Pair": "type Pair[T] = tuple[T, T]",
                "wrap": "def wrap( text, width=80, ) -> str",
                "Shape": "class Shape(Base)",
                "sides": "class Shape(Base): sides",
                "area": "class Shape(Base): @property def area(self)",
            },
        ),
        (
            "a.go",
            GO,
            {
                "Low": "const Low, High",
                "High": "const Low, High",
                "ErrBad": "var ErrBad",
                "Shape": "type Shape struct",
                "Sides": "type Shape struct: Sides int",
                "Sized": "type Sized interface",
                "Size": "type Sized interface: Size() int",
                "Name": "type Name string",
                "Area": "func (s *Shape) Area(scale int) (int, error)",
            },
        ),
        (
            "a.ts",
            TYPESCRIPT,
            {
                "LIMIT": "export const LIMIT: number",
                "wrap": "export const wrap = async (text: string): Promise<void>",
                "parse": "export default function parse(text: string )",
                "Shape": "export class Shape extends Base",
                "sides": "export class Shape extends Base: sides",
                "area": "export class Shape extends Base: static area(scale: number)",
                "Options": "interface Options",
                "strict": "interface Options: strict?: boolean",
                "Mode": 'export type Mode = "on" | "off"',
                "Colour": "enum Colour",
                "Red": "enum Colour: Red",
                "Blue": "enum Colour: Blue",
            },
        ),
        ("a.jsx", "function View({ a }) { return <b>{a}</b> }", {"View": "function View({ a })"}),
        (
            "a.rs",
            RUST,
            {
                "LIMIT": "pub const LIMIT: usize",
                "Shape": "pub struct Shape",
                "sides": "pub struct Shape: pub sides: u8",
                "area": "impl<T> Sized for Shape: fn area(&self) -> u8",
                "Mode": "pub enum Mode",
                "Off": "pub enum Mode: Off",
                "On": "pub enum Mode: On(u8)",
                "Draw": "pub trait Draw",
                "draw": "pub trait Draw: fn draw(&self)",
                "shout": "macro_rules! shout",
            },
        ),
        ("a.txt", "def wrap(): ...", {}),
    ],
)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_signatures_hold_no_body_value_or_comment(path, source, expected, saved):
    found = definitions(path, saved(source).encode())
    assert {each.name: each.signature for each in found} == expected


def test_a_definition_knows_its_line_and_whether_it_is_a_member():
    found = {d.name: (d.line, d.member) for d in definitions("a.go", GO.encode())}
    assert [found[name] for name in ("Shape", "Sides", "Area")] == [
        (6, False),
        (7, True),
        (11, True),
    ]


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", b'one.two(f"no {three}")  # no \xff'),
        ("a.go", b'package one\nvar two three = "no" // no'),
        ("a.js", b"one.two({ three }, `no`) // no"),
        ("a.rs", b'const one: two::three = "no"; // no'),
    ],
)
def test_identifiers_come_from_code_alone(path, source):
    assert identifiers(path, source) == {"one", "two", "three"}


def test_a_broken_file_gives_what_can_be_read():
    assert definitions("a.py", b"def good(): ...\ndef (((\n")[0].name == "good"
    assert identifiers("a.md", b"words") == set()
