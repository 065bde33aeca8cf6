// The trials, as report/html/trials.py wrote them. packing.py explains the format.

function unpacker(id) {
  const table = JSON.parse(byId(id).textContent);
  const unpack = (number) => (Array.isArray(table[number]) ? table[number].map(unpack) : table[number]);
  return { unpack, numbers: table.at(-1) };
}

function loadTrials() {
  const { unpack, numbers } = unpacker("index");
  return numbers.map((packed, number) => {
    const [[probe, title], agent, arm, repetition, verdict, reason, role, broke, names] = unpack(packed);
    const name = [probe, agent, arm, repetition].join("/");
    return { number, name, probe, title, agent, arm, repetition, verdict, reason, role, broke, names };
  });
}

const trials = loadTrials();
const trialsByName = new Map(trials.map((trial) => [trial.name, trial]));

// The details are most of the file, so they are parsed only when a trial is first opened.
let details;

function blocksOf(trial) {
  details ??= unpacker("details");
  const blocks = details.unpack(details.numbers[trial.number]);
  return blocks.map(([title, kind, content, note]) => ({ title, kind, content, note }));
}

// The trials of the same probe, agent and repetition in the other arms.
function partnersOf(trial) {
  const alike = (other) => ["probe", "agent", "repetition"].every((key) => other[key] === trial[key]);
  return trials.filter((other) => other !== trial && alike(other));
}
