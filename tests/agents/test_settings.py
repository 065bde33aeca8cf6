"""What each CLI loads, where its model is, and what it cannot do."""

import pytest

from headwater_gate.agents.imports import always_loaded, imports_in
from headwater_gate.agents.interface import LaunchOptions
from headwater_gate.agents.registry import AGENTS
from headwater_gate.models.config import AgentSettings, Arm

SCOPED = "---\npaths:\n  - src/**\n---\n"
MODELS = {"opencode": "anthropic/claude", "copilot": "gpt-4.1"}


def test_imports_are_found_in_prose_only():
    text = (
        "\ufeff@first.md\r\nSee @../up.md, and **@a\\ b.md#part**.\r\n`@code.md` me@host.md\n"
        "```\n@fenced.md\n```\n<!-- @hidden.md -->\n@~/home.md @/etc/x @../../out.md\n@./last.md"
    )
    assert imports_in("web/CLAUDE.md", text) == [
        (1, "web/first.md"),
        (2, "up.md"),
        (2, "web/a b.md"),
        (9, "web/last.md"),
    ]


@pytest.mark.parametrize(
    "code", ["- ```sh\n  @no.md\n  ```", "> ~~~\n> @no.md\n> ~~~", "1. Run\n\n   ```\n   @no.md"]
)
def test_a_code_block_in_a_list_or_a_quote_hides_only_its_own_lines(code):
    assert [target for _, target in imports_in("CLAUDE.md", f"{code}\n\n@a.md")] == ["a.md"]


@pytest.mark.parametrize(
    ("kind", "files", "expected"),
    [
        (
            "opencode",
            {
                "opencode.jsonc": '{/* "instructions": ["a"] */ "instructions": ["[b]"],}',
                "a": "",
                "b": "",
            },
            ["b"],
        ),
        (
            "gemini",
            {
                ".gemini/settings.json": '{"x": {"fileName": "a"}, "context": {"fileName": ["b"]}}',
                "a": "",
                "b": "",
            },
            ["b"],
        ),
        ("claude", {"AGENTS.md": "", "web/AGENTS.md": ""}, ["AGENTS.md"]),
        ("claude", {"AGENTS.md": "", "CLAUDE.md": ""}, ["CLAUDE.md"]),
        ("claude", {"CLAUDE.md": "@a @none", "a": "@b", "b": "@a"}, ["CLAUDE.md", "a", "b"]),
        (
            "claude",
            {".claude/rules/a.md": "", ".claude/rules/b.md": SCOPED},
            [".claude/rules/a.md"],
        ),
        ("codex", {"AGENTS.md": "@a", "a": "", "CLAUDE.md": ""}, ["AGENTS.md"]),
        ("codex", {"AGENTS.md": "", "AGENTS.override.md": ""}, ["AGENTS.override.md"]),
        ("codex", {".codex/config.toml": "project_doc_fallback_filenames = ['a']", "a": ""}, ["a"]),
        ("gemini", {"AGENTS.md": ""}, []),
        ("gemini", {"GEMINI.md": "@AGENTS.md", "AGENTS.md": ""}, ["GEMINI.md", "AGENTS.md"]),
        (
            "gemini",
            {".gemini/settings.json": '{"context": {"fileName": "AGENTS.md"}}', "AGENTS.md": ""},
            ["AGENTS.md"],
        ),
        ("copilot", {"agents.md": "", "Agents.md": ""}, ["Agents.md"]),
        ("copilot", {"claude.md": "", ".claude/CLAUDE.md": ""}, ["claude.md"]),
        ("copilot", {"AGENTS.md": "", "GEMINI.md": ""}, ["AGENTS.md", "GEMINI.md"]),
        ("copilot", {".github/instructions/a.instructions.md": "---\napplyTo: a/*\n---\n"}, []),
        ("opencode", {"AGENTS.md": "", "CLAUDE.md": ""}, ["AGENTS.md"]),
        ("opencode", {"opencode.json": '{"instructions": ["d/*.md"]}', "d/a.md": ""}, ["d/a.md"]),
    ],
)
def test_what_is_in_every_request(kind, files, expected):
    assert always_loaded(AGENTS[kind], files, files.__getitem__) == expected


@pytest.mark.parametrize("kind", AGENTS)
def test_nested_instructions_and_skills_load_on_demand(kind):
    nested = "web/GEMINI.md" if kind == "gemini" else "web/AGENTS.md"
    skill = f"{'.claude' if kind == 'claude' else '.agents'}/skills/x/SKILL.md"
    auto_loaded = AGENTS[kind].auto_loaded_files(["AGENTS.md", "docs/a.md", nested, skill])
    assert set(auto_loaded.on_demand) == ({skill} if kind == "codex" else {nested, skill})


@pytest.mark.parametrize(
    ("kind", "variable"),
    [
        ("claude", "ANTHROPIC_BASE_URL"),
        ("codex", "OPENAI_BASE_URL"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL"),
        ("copilot", "COPILOT_PROVIDER_BASE_URL"),
        ("opencode", "ANTHROPIC_BASE_URL"),
    ],
)
def test_the_base_url_comes_from_the_settings_then_the_usual_variable(kind, variable):
    def url(base_url, environ):
        settings = AgentSettings(kind=kind, model=MODELS.get(kind), base_url=base_url)
        return AGENTS[kind].endpoint(settings, environ).base_url

    assert url("http://one.invalid/", {variable: "http://two.invalid"}) == "http://one.invalid"
    assert url(None, {variable: "http://two.invalid"}) == "http://two.invalid"
    assert url(None, {}).startswith("https://")


def test_a_base_url_in_the_usual_variable_counts_at_plan_time(monkeypatch):
    monkeypatch.setenv("MY_OWN_BASE_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("COPILOT_PROVIDER_BASE_URL", "http://127.0.0.1:1")
    own = AgentSettings(kind="opencode", model="my-own/m")
    assert AGENTS["opencode"].cannot_honour(own, Arm()) == []
    assert "`model`" in AGENTS["copilot"].cannot_honour(AgentSettings(kind="copilot"), Arm())[0]


def launch(kind, environ, **settings):
    settings = AgentSettings(kind=kind, model=MODELS.get(kind), **settings)
    endpoint = AGENTS[kind].endpoint(settings, environ)
    options = LaunchOptions(settings, Arm(), 0.5, endpoint, "http://proxy", "STAND-IN")
    return endpoint, AGENTS[kind].build_command(options)


def test_a_claude_subscription_token_goes_in_under_its_own_name():
    endpoint, started = launch("claude", {"CLAUDE_CODE_OAUTH_TOKEN": "x", "ANTHROPIC_API_KEY": ""})
    assert started.env[endpoint.key_variable] == "STAND-IN"
    assert "ANTHROPIC_API_KEY" not in started.env and not endpoint.direct_hosts


def test_copilot_with_a_github_login_bypasses_the_proxy_and_never_takes_the_token_of_ci():
    endpoint, started = launch("copilot", {"GITHUB_TOKEN": "x"})
    assert endpoint.direct_hosts and started.env == {"COPILOT_GITHUB_TOKEN": "STAND-IN"}


@pytest.mark.parametrize("kind", AGENTS)
def test_web_search_is_off_unless_allowed(kind):
    off, on = (repr(launch(kind, {}, web_search=allowed)[1]).lower() for allowed in (False, True))
    if kind == "codex":
        assert "web_search=disabled" in off and "web_search=live" in on
    else:
        assert "search" in off and "search" not in on


@pytest.mark.parametrize(
    ("kind", "settings", "arm", "word"),
    [
        ("claude", {"effort": "huge"}, {}, "huge"),
        ("codex", {}, {"deny_tools": ["apply_patch"]}, "apply_patch"),
        ("gemini", {"effort": "low"}, {}, "effort"),
        ("copilot", {"base_url": "http://x.invalid"}, {}, "`model`"),
        ("opencode", {}, {}, "PROVIDER/MODEL"),
        ("opencode", {"model": "own/m"}, {}, "`base_url`"),
    ],
)
def test_a_setting_that_a_cli_would_ignore_is_named(kind, settings, arm, word):
    [problem] = AGENTS[kind].cannot_honour(AgentSettings(kind=kind, **settings), Arm(**arm))
    assert word in problem
    assert AGENTS[kind].cannot_honour(AgentSettings(kind=kind, model=MODELS.get(kind)), Arm()) == []
