import sys

from headwater_gate.base.progress import TimeLeft, show_progress


def test_without_a_terminal_each_finished_item_is_one_line(capsys):
    with show_progress("starting") as progress:
        progress.update(0, 2)
        progress.note("a message")
        progress.update(1, 2, latest="one: passed", status="$0.25 charged")
    assert capsys.readouterr() == ("", "a message\n[1/2] one: passed, $0.25 charged\n")


def test_a_terminal_gets_the_time_left_and_no_markup_is_read(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    with show_progress() as progress:
        progress.update(0, 2)
        progress.note("[/red] a message")
        progress.update(1, 2, latest="one: passed", status="[/bold]")
    shown = capsys.readouterr().err
    assert "under a minute left, [/bold]" in shown
    assert "[/red] a message" in shown


def test_items_that_were_finished_before_do_not_count_towards_the_pace():
    estimate = TimeLeft(iter([0, 600, 1200]).__next__)
    assert estimate.describe(90, 100) == ""
    assert estimate.describe(91, 100) == "about 1 h 30 min left"
    assert estimate.describe(95, 100) == "about 20 min left"
    assert estimate.describe(100, 100) == ""
