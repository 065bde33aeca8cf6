"""The table of agent CLIs."""

from headwater_gate.agents import claude, codex, copilot, gemini, opencode
from headwater_gate.agents.interface import Agent
from headwater_gate.base.settings import CliKind

AGENTS: dict[CliKind, Agent] = {
    "claude": claude,
    "codex": codex,
    "gemini": gemini,
    "copilot": copilot,
    "opencode": opencode,
}
