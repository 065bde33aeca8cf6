// Drawing each kind of block that report/html/details.py makes.

function diffLineClass(line) {
  if (/^(diff |index |--- |\+\+\+ )/.test(line)) return "quiet";
  return { "+": "added", "-": "removed", "@": "quiet" }[line[0]] ?? "";
}

function drawRule([rule, result, says, evidence], wantedRule) {
  return make("li", rule === wantedRule ? "wanted" : "",
    resultTag(result), " ",
    make("span", "", says, " ", make("small", "", evidence)));
}

function drawCall([line, tool, request, effects, broke]) {
  return make("li", broke ? "offending" : "",
    make("span", "line-number", line), " ",
    make("span", "",
      make("b", "", tool), " ", request && make("code", "", request), " ",
      effects && make("small", "", effects), " ",
      broke && make("small", "bad", `Broke ${broke}`)));
}

const DRAW = {
  facts: (rows) => make("dl", "facts", ...rows.flatMap(([label, value]) => [make("dt", "", label), make("dd", "", value)])),
  rules: (rows, view) => make("ul", "rule-results", ...rows.map((row) => drawRule(row, view.rule ?? view.broke))),
  calls: (rows) => make("ol", "calls", ...rows.map(drawCall)),
  names: (names) => make("ul", "names", ...names.map((name) => make("li", "", name))),
  text: (text) => make("pre", "", text),
  diff: (text) => {
    const diff = make("pre", "diff");
    for (const line of text.split("\n")) diff.append(make("span", diffLineClass(line), `${line}\n`));
    return diff;
  },
};

function drawBlock({ kind, content, note }, view) {
  return [content.length > 0 && DRAW[kind](content, view), note && make("p", "note", note)];
}
