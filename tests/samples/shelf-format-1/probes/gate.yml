format: 1
version: 1
grader: 1
corpus: [AGENTS.md, CLAUDE.md, .claude/, /docs/style.md, "!/examples/**"]
sandbox: bubblewrap
network: [docs.example.com]
tests:
  runner: pytest
  directory: backend
  setup: uv sync --frozen --group tests
  build: python scripts/compile_grammar.py
  command: [python, -m, pytest]
  paths: [testing/, "!src/app/testing/"]
  scope: touched
  timeout: 600
checks:
  lint: { command: ruff check . }
  generated: { unchanged: ["*_pb2.py"] }
agents:
  sonnet: { kind: claude, model: sonnet, effort: medium, max_turns: 80, timeout: 1800 }
  in-house:
    kind: codex
    model: gpt-5.5
    base_url: https://models.example.com/v1
    price: { input: 2, cached: 0.2, output: 10 }
    web_search: false
  own: { kind: command, command: [our-agent, --json], log: claude, env: [OUR_AGENT_KEY] }
arms:
  no-skills: { remove: [.claude/skills/] }
  terse: { add: { AGENTS.md: drafts/terse.md }, preamble: Keep the change small. }
  with-index:
    deny_tools: [Grep]
    mcp:
      index: { command: code-index, args: [serve], env: { INDEX_ROOT: . } }
      docs: { url: "https://docs.example.com/mcp" }
tiers:
  smoke: { agents: [reference, noop] }
  campaign:
    agents: [sonnet]
    arms: [present, absent]
    probes: ["pr-*"]
    max_probes: 20
    repetitions: 6
    trial_usd: 1
    budget_usd: 288
