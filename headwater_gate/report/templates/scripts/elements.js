// Making elements. Everything from the run goes in as text nodes, never as markup.

const byId = (id) => document.getElementById(id);

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function link(className, address, ...children) {
  const element = make("a", className, ...children);
  element.href = `#${address}`;
  return element;
}

// Text in which `backticks` mark code, as they do in an instruction file.
function withCode(text) {
  const parts = text.split("`");
  if (parts.length % 2 === 0) return [text];
  return parts.map((part, at) => (at % 2 ? make("code", "", part) : part));
}

const WORDS = { refused: "not scored", not_applicable: "did not apply" };
const TONES = { pass: "good", obeyed: "good", fail: "bad", broken: "bad", refused: "warning", unknown: "warning" };

// The label of a trial's verdict, or of a rule's result.
const resultTag = (code) => make("span", `tag ${TONES[code] ?? "neutral"}`, WORDS[code] ?? code);

function pluralize(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
