// Drawing each kind of block that report/html/details.py makes.

function diffLineClass(line) {
  if (/^(diff |index |--- |\+\+\+ )/.test(line)) return "quiet";
  return { "+": "added", "-": "removed", "@": "quiet" }[line[0]] ?? "";
}

function drawRule([rule, result, says, evidence], wantedRule) {
  return make("li", rule === wantedRule ? "wanted" : "",
    resultTag(result), " ",
    make("span", "", ...withCode(says), " ", make("small", "", ...withCode(evidence))));
}

// Both trials of a pair list the rules in one order: the wanted one, then those that either broke.
function drawRules(rows, { pair, wantedRule }) {
  const rank = ([rule]) => 2 * (rule === wantedRule) + pair.some((trial) => trial.broke.includes(rule));
  const sorted = rows.toSorted((one, other) => rank(other) - rank(one));
  return make("ul", "rule-results", ...sorted.map((row) => drawRule(row, wantedRule)));
}

function drawCall([line, tool, request, effects, broke]) {
  return make("li", broke ? "offending" : "",
    make("span", "line-number", line), " ",
    make("span", "",
      make("b", "", tool), " ", request && make("code", "", request), " ",
      effects && make(request ? "small" : "span", "quiet", effects), " ",
      broke && make("small", "bad", `Broke ${broke}`)));
}

const DRAW = {
  facts: (rows) => make("dl", "facts", ...rows.flatMap(([label, value]) => [make("dt", "", label), make("dd", "", value)])),
  rules: drawRules,
  calls: (rows) => make("ol", "calls", ...rows.map(drawCall)),
  names: (names) => make("ul", "names", ...names.map((name) => make("li", "", name))),
  text: (text) => make("pre", "", text),
  diff: (text) => {
    const diff = make("pre", "diff");
    for (const line of text.split("\n")) diff.append(make("span", diffLineClass(line), `${line}\n`));
    return diff;
  },
};

function drawBlock({ kind, content, note }, context) {
  return [content.length > 0 && DRAW[kind](content, context), note && make("p", "note", note)];
}
