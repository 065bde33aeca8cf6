# yaml-language-server: $schema=../schemas/gate.schema.json
format: 1
version: 1
grader: 1
corpus: [/AGENTS.md]
tests:
  runner: pytest
agents:
  codex: { kind: codex, max_turns: 150 }
tiers:
  smoke: { agents: [reference, noop] }
  pr:
    agents: [codex]
    arms: [baseline, present]
    max_probes: 8
    screen: true
    max_cost_increase: 0.5
    trial_usd: 6
    budget_usd: 528
  campaign:
    agents: [codex]
    arms: [present, absent]
    max_probes: 8
    repetitions: 6
    trial_usd: 6
    budget_usd: 1008
