# yaml-language-server: $schema=../schemas/gate.schema.json
format: 1
version: 1
grader: 1
corpus: [/AGENTS.md]
tests:
  runner: pytest
agents:
  codex: { kind: codex, max_turns: 60 }
tiers:
  smoke: { agents: [reference, noop] }
  campaign:
    agents: [codex]
    arms: [present, absent]
    max_probes: 8
    repetitions: 6
    trial_usd: 0.5
    budget_usd: 60
