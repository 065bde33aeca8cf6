"""Read and write what the judge said. `load_run` reads none of it.

judge/status.json
judge/questions/DIGEST/attempt-N/     made before the launch: reply.json and the log
trials/PROBE/AGENT/ARM/REPETITION/opinions.json

A file that cannot be read counts as missing, since advice must never make a report fail.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from headwater_gate.base.errors import BadInput
from headwater_gate.models.opinions import JudgeStatus, Opinion, Opinions, Reply
from headwater_gate.models.record import Record
from headwater_gate.models.trial import Run
from headwater_gate.store.checksummed_json import as_record, read_checksummed, write_checksummed
from headwater_gate.store.runs import attempt_number, attempts_of

_STATUS, _QUESTIONS = "judge/status.json", "judge/questions"
_REPLY, _OPINIONS = "reply.json", "opinions.json"

R = TypeVar("R", bound=Record)


class _TrialOpinions(Record):
    rules: dict[str, Opinion]


def new_attempt(run: Path, question: str, reserved_usd: float) -> Path:
    """Make the folder for one launch. It costs its reserved amount until its reply is stored."""
    parent = run / _QUESTIONS / question
    last = max(map(attempt_number, attempts_of(parent)), default=0)
    folder = parent / f"attempt-{last + 1}"
    save_reply(folder, Reply(error="the run was stopped", charged_usd=reserved_usd))
    return folder


def save_reply(attempt: Path, reply: Reply) -> None:
    write_checksummed(attempt / _REPLY, reply.as_json())


def last_reply(run: Path, question: str) -> Reply | None:
    attempts = attempts_of(run / _QUESTIONS / question)
    return _read(Reply, attempts[-1] / _REPLY) if attempts else None


def judge_charges(run: Path) -> float:
    replies = (_read(Reply, file) for file in run.glob(f"{_QUESTIONS}/*/*/{_REPLY}"))
    return round(sum(reply.charged_usd for reply in replies if reply), 6)


def save_status(run: Path, status: JudgeStatus) -> None:
    write_checksummed(run / _STATUS, status.as_json())


def has_status(run: Path) -> bool:
    return (run / _STATUS).exists()


def save_opinions(trial: Path, opinions: Mapping[str, Opinion]) -> None:
    write_checksummed(trial / _OPINIONS, _TrialOpinions(rules=dict(opinions)).as_json())


def load_opinions(run: Run) -> Opinions | None:
    """Return None if the run never had a judged rule. Withheld opinions are left out."""
    folders = sorted({Path(part.folder) for part in run.parts})
    statuses = (_read(JudgeStatus, folder / _STATUS) for folder in folders)
    if not (status := next(filter(None, statuses), None)):
        return None
    shown = {name for name, rule in status.rules.items() if rule.has_opinions}
    trials = {}
    for trial in run.trials if shown else ():
        if stored := _read(_TrialOpinions, Path(run.folders[trial.key], _OPINIONS)):
            trials[trial.key] = {name: one for name, one in stored.rules.items() if name in shown}
    return Opinions(status.judge, status.rules, trials, sum(map(judge_charges, folders)))


def _read(model: type[R], file: Path) -> R | None:
    try:
        return as_record(model, read_checksummed(file), file)
    except (OSError, BadInput):
        return None
