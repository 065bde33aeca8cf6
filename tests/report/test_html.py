"""The HTML report, opened from a file in a real browser."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from headwater_gate.compare.schedule import planned_trials
from headwater_gate.store.runs import load_run
from tests.support.logged_runs import BAD_KEY, PREAMBLE, SEARCH, STATES, TEST_OUTPUT
from tests.support.stored_runs import made_trial, reading, store, varied_run
from tests.support.trials import make_plan, make_run, marked

MARKUP = "</script><!--<script><img src=x.png onerror=\"console.error('ran')\">"
RELEASED_RUN = Path(__file__).parents[1] / "samples/run-format-1"

# Gives each visible text whose contrast with its background is below WCAG's AA level of 4.5.
LOW_CONTRAST = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
  const luminance = (colour) => {
    const [red, green, blue] = channels(colour).map((value) => linear(value / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const background = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return channels(colour)[3] === 0 ? background(element.parentElement) : colour;
  };
  const hasText = (node) => node.nodeType === Node.TEXT_NODE && node.data.trim();
  return [...document.querySelectorAll("body *")].filter((element) => {
    if (!element.checkVisibility() || ![...element.childNodes].some(hasText)) return false;
    const ratio = luminance(getComputedStyle(element).color) / luminance(background(element));
    return Math.max(ratio, 1 / ratio) < 4.5;
  }).map((element) => element.textContent);
}"""


def rows(page):
    return page.locator("#list a")


def block(page, title, arm):
    return page.get_by_role("group", name=f"{title}, {arm}", exact=True)


def cells(row):
    return [" ".join(text.split()) for text in row.locator("th, td").all_inner_texts()]


def test_the_first_screen_has_the_answer_its_certainty_the_cost_and_the_advice(opened, report_of):
    page, summary = opened("helps"), report_of("helps")[0].summary
    expect(page.locator("h1")).to_contain_text("AGENTS.md")
    said = (summary.answer, summary.advice, summary.obeys, summary.solves, summary.costs)
    for text in (*said, summary.spent, summary.unseen):
        expect(page.locator("#summary").get_by_text(text).first).to_be_in_viewport(ratio=1)
    assert "$" in summary.spent and re.search(r"\+\d+ to \+\d+", summary.solves)
    expect(page.locator("#words dt")).to_contain_text(["probe", "trial", "pair", "arm"])
    expect(page.locator("#words")).to_contain_text("terse: with a preamble")
    assert not re.search("corpus|shelf|no_verdict", page.locator("main").inner_text())


def test_rules_come_first_with_their_counts_and_findings(opened):
    page = opened("helps")
    expect(page.locator("main > section").nth(1)).to_have_id("rules")
    table = page.locator(".rules").first
    found = {row.get_attribute("data-rule"): cells(row) for row in table.locator("tbody tr").all()}
    assert found["searches"][0].startswith("Find a function with grep before you edit it.")
    assert found["searches"][1:] == [
        "16/16",
        "0/16",
        "works keep it See a trial that broke it (without) : searches",
    ]
    expect(table.locator(".tag")).to_have_text(["works", "not needed", "ignored", "untested"])


def test_the_instruction_file_is_marked_with_tokens_and_findings(opened):
    page = opened("blocked")
    before, after = page.locator(".file").all()
    expect(before.locator("> summary")).to_contain_text("AGENTS.md, before this change")
    expect(before.locator(".section > summary")).to_have_text(
        ["Calc 10 tokens", "Before you edit obeyed less 26 tokens", "Before you finish 16 tokens"]
    )
    expect(after.locator(".marked a")).to_have_text(["obeyed either way", "ignored", "untested"])
    lost = before.locator(".marked")
    expect(lost.locator("> *")).to_have_text(["8", f"- {SEARCH}", "obeyed less"])
    lost.locator("a").click()
    expect(page.locator("[data-rule=searches]")).to_be_focused()
    expect(page.locator("[data-rule=searches]")).to_contain_text("was AGENTS.md:8")


def test_a_changed_sentence_that_nothing_tested_is_named(opened):
    expect(opened("harmless").locator("#untested")).to_contain_text("A small calculator library.")


def test_one_click_leads_from_a_lost_rule_to_a_trial_that_broke_it(opened):
    page = opened("blocked")
    page.locator("[data-rule=searches]").get_by_text("See a trial").click()
    ours = block(page, "Rules", "present").locator(".wanted")
    expect(ours).to_contain_text(re.compile("broken.*never ran grep"))
    expect(ours).to_be_in_viewport()
    expect(block(page, "Rules", "baseline").locator(".wanted")).to_contain_text("obeyed")
    page.keyboard.press("Escape")
    expect(page.locator("[data-rule=searches]").get_by_text("See a trial")).to_be_focused()
    expect(page.locator("#advice pre")).to_contain_text("headwater-gate culprit ")


def test_filters_survive_a_reload_and_leaving_the_page(opened):
    page = opened("helps")
    page.select_option("[name=arm]", "absent")
    page.select_option("[name=verdict]", "fail")
    assert page.url.endswith("#arm=absent&verdict=fail")

    def expect_the_same_view():
        expect(page.locator("[name=verdict]")).to_have_value("fail")
        expect(rows(page)).to_have_text([re.compile("^fail.*absent")] * 24)

    page.reload()
    expect_the_same_view()
    page.goto("about:blank")
    page.go_back()
    expect_the_same_view()
    page.go_back()
    expect(page.locator("[name=verdict]")).to_have_value("")
    expect(rows(page)).to_have_count(32)


def test_a_trial_has_an_address_and_shows_every_failed_test_with_the_output(opened):
    page = opened("helps", "#trial=pr-1/codex/absent/2")
    expect(block(page, "Tests that did not pass", "absent").locator("li")).to_have_count(6)
    expect(block(page, "Test output", "absent")).to_have_text(TEST_OUTPUT)
    expect(block(page, "Result", "absent")).to_contain_text("the difference in instructions")
    page.click("#close")
    expect(page.locator("#viewer")).to_be_hidden()
    assert page.url.endswith("report.html#")
    page.goto(f"{page.url}trial=pr-99/codex/absent/2")
    expect(page.locator("#unknown-trial")).to_be_in_viewport()


def test_a_question_shows_the_answer_that_was_given_and_the_expected_one(opened):
    page = opened("helps", "#trial=where/claude/absent/1")
    expect(block(page, "Answer", "absent").locator("dd")).to_have_text(
        ["src/calc.py, README.md", "src/calc.py, src/round.py", "src/round.py", "README.md"]
    )
    page.goto(page.url.replace("where", "which"))
    expect(block(page, "Answer", "absent").locator("dd")).to_have_text(["tox", "make"])


def test_a_trial_stands_beside_its_pair_and_steps_through_the_list(opened):
    page = opened("helps", "#agent=claude&arm=terse")
    rows(page).first.click()
    ours, theirs = block(page, "Prompt", "present"), block(page, "Prompt", "terse")
    expect(theirs).to_contain_text(f"{PREAMBLE} Fix the sign in add.")
    expect(ours).not_to_contain_text(PREAMBLE)
    left, right = ours.bounding_box(), theirs.bounding_box()
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    page.select_option("#beside", "absent")
    expect(page.locator(".column-head")).to_have_text(["terse pass", "absent fail"])
    page.click("#next")
    expect(page.locator("#viewer-place")).to_have_text("claude, repetition 2 · 2 of 24")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#viewer-place")).to_have_text("claude, repetition 1 · 1 of 24")
    expect(page.locator("#previous")).to_be_disabled()


def test_files_read_are_counted_by_arm(opened):
    table = opened("helps").locator("#reads table").first
    assert cells(table.locator("thead")) == ["file", "present", "absent", "terse"]
    assert cells(table.locator("tbody tr").nth(1)) == ["src/calc.py", "24/24", "0/16", "24/24"]


def test_a_halted_run_gives_the_cause_the_fix_and_a_command_for_its_own_folder(opened, report_of):
    page, run = opened("halted"), report_of("halted")[0].run
    expect(page.locator("h1")).to_contain_text(BAD_KEY.cause)
    expect(page.locator("#advice")).to_contain_text(BAD_KEY.fix, ignore_case=True)
    expect(page.locator("pre", has_text="--out")).to_contain_text(f"--out {run.parts[0].folder}")
    assert "no_verdict" not in page.locator("main").inner_text()


def test_a_run_with_a_missing_shard_and_damaged_files_is_marked_as_partial(opened):
    page = opened("partial")
    expect(page.locator(".status")).to_contain_text("Partial run 29 of 240 planned trials ran")
    expect(page.locator("#advice pre")).to_contain_text("--shard 2/2")
    page.goto(f"{page.url}#trial=pr-1/claude/present/1")
    expect(block(page, "The agent's change", "present")).to_have_text(
        "The agent changed src/a.py, but the diff is missing from its folder."
    )
    page.goto(page.url.replace("pr-1/claude", "pr-2/codex"))
    expect(block(page, "Result", "absent")).to_contain_text("resume the run to restore it")


def test_an_interrupted_run_gives_one_rate_for_each_arm(opened):
    plan, trials = varied_run()
    page = opened(make_run(plan, trials[:17]))
    expect(page.locator(".status")).to_contain_text("17 of 72 planned trials")
    drawn = page.locator(".question", has_text="solve more").locator("b").all_inner_texts()
    said = page.locator(".question", has_text="solve more").locator("p").last.inner_text()
    row = cells(page.locator("#figures tr", has_text=re.compile(r"% \(\d+ to")).first)
    assert drawn == re.findall(r"\d+%", said)[:2] == [cell.split()[0] for cell in row[1:3]]


def test_the_score_of_a_suspect_leads_to_its_trials_and_marks_the_retests(opened):
    page = opened("blocked")
    page.get_by_role("link", name="0/2 solved pr-1 for claude in present").click()
    expect(page.locator("#trials-title")).to_be_focused()
    expect(page.locator("#count")).to_have_text("2 trials and 4 retests.")
    assert [row.locator(".role").count() for row in rows(page).all()] == [0, 0, 1, 1, 1, 1]
    expect(page.locator("[data-explains=retest]")).to_be_in_viewport()


def test_search_finds_titles_paths_and_several_words_and_can_be_cleared(opened):
    page = opened("helps")
    for words, count in (
        ("Thousands separators", "16 trials."),
        ("src/new.py", "32 trials."),
        ("codex   mean absent", "2 trials."),
        ("test_pr-1.py::test_case[5]", "4 trials."),
        ("nowhere", "No trial matches."),
    ):
        page.fill("[name=q]", words)
        expect(page.locator("#count")).to_have_text(count)
    page.click("#clear")
    expect(page.locator("#count")).to_have_text("128 trials. The first 50 are shown.")
    expect(page.locator("[name=q]")).to_be_focused()
    expect(rows(page).first).to_contain_text("pr-1 Fix the sign in add")


def test_on_a_phone_close_stays_in_view_and_back_closes_the_trial(opened):
    page = opened("blocked", "#arm=present", width=360)
    rows(page).first.press("Enter")
    block(page, "Prompt", "present").scroll_into_view_if_needed()
    expect(page.locator("#close")).to_be_in_viewport(ratio=1)
    page.locator(".column-head", has_text="baseline").click()
    expect(block(page, "Result", "baseline")).to_be_visible()
    expect(block(page, "Result", "present")).to_be_hidden()
    page.click("#next")
    page.click("#next")
    page.go_back()
    expect(page.locator("#viewer")).to_be_hidden()
    expect(rows(page).nth(1)).to_be_focused()
    expect(rows(page).nth(1)).to_be_in_viewport()


@pytest.mark.parametrize("state", STATES)
def test_each_state_fits_a_phone_and_meets_aa_contrast(opened, state):
    page = opened(state, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    rows(page).first.click()
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(LOW_CONTRAST) == []
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    page.evaluate("document.querySelector('h1').style.color = '#555'")
    assert len(page.evaluate(LOW_CONTRAST)) >= 1


def test_a_sound_smoke_run_says_so(opened):
    page = opened("smoke")
    expect(page.locator(".status .tag.good")).to_have_text("Probes are valid")
    expect(page).to_have_title("headwater-gate: Probes are valid")


def test_equal_estimates_do_not_hide_each_other(opened):
    points = opened("helps").locator(".estimates td:nth-child(2) circle").all()
    boxes = [point.bounding_box() for point in points]
    assert len({box["x"] for box in boxes}) == 2 and len({box["y"] for box in boxes}) == 4


def test_a_run_stored_by_the_first_release_opens(opened):
    page = opened(load_run([RELEASED_RUN]), "#trial=p1/own/present/1")
    expect(block(page, "The agent's change", "present")).to_contain_text("+    return a + b")


def test_markup_from_a_run_stays_text(opened, tmp_path):
    plan, trials = varied_run(prompt=f"prompt {MARKUP}")
    plan = plan.model_copy(update={"instructions": {"present": {"A.md": f"# {MARKUP}\n"}}})
    trials[0] = made_trial(plan, trials[0].key, False, reading(MARKUP), restored=(MARKUP,))
    run = load_run([store(tmp_path / "run", plan, trials[:2], diff=f"+diff {MARKUP}\r\n-b\n")])
    page = opened(run, "#trial=pr-101/sonnet/present/1")
    expect(block(page, "Prompt", "present").locator("pre")).to_have_text(f"prompt {MARKUP}")
    expect(page.locator(".chosen .calls")).to_contain_text(f"Read {MARKUP}")
    expect(page.locator(".chosen .added")).to_have_text(f"+diff {MARKUP}")
    for part in (".notes", "#reads", ".section summary", ".source"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_ten_thousand_trials_are_listed_a_page_at_a_time(opened):
    plan = make_plan(50, 100)
    page = opened(make_run(plan, [marked(key, "1") for key in planned_trials(plan)]))
    expect(page.locator("#count")).to_have_text("10,000 trials. The first 50 are shown.")
    assert page.evaluate("document.querySelectorAll('*').length") < 2000
    page.click("#more")
    expect(rows(page)).to_have_count(100)
    expect(rows(page).nth(50)).to_be_focused()
