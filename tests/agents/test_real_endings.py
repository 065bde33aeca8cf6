"""A real CLI meets a rate limit, and is then ended by one of its own commands."""

import pytest

from tests.agents.test_real_clis import KEY, Bench

# It ends the command's ancestors inside the sandbox, as a careless `pkill node` would.
KILL_THE_CLI = """
pid=$PPID
while [ "$pid" -gt 1 ]; do
  ancestors="$ancestors $pid"
  pid=$(sed -n 's/^PPid:\\s*//p' /proc/$pid/status)
done
kill $ancestors
sleep 20
"""


class Troubled(Bench):
    def _files(self):
        return super()._files() | {"tidy.sh": KILL_THE_CLI}

    def _script(self):
        tool, argument = self.cli.shell
        tidy = {"calls": [{"name": tool, "args": {argument: "bash tidy.sh"}}]}
        threads = {
            "CORPUS-MARK": [{"status": 429}, {"status": 529}, {"text": "the sum"}],
            "MAINTASK": [tidy, {"text": "I survived."}],
        }
        return {"key": KEY, "threads": [{"match": m, "turns": t} for m, t in threads.items()]}


# Claude Code dies of the signal, and Codex catches it.
@pytest.mark.parametrize("kind", ["claude", "codex"])
def test_a_rate_limit_is_waited_out_and_a_self_kill_is_graded(kind, tmp_path):
    bench = Troubled(kind, tmp_path).run("two", KEY, code=None, jobs=2)
    limited, killed = bench.trials["present"], bench.trials["absent"]
    assert (limited.transcript.ending, limited.attempts, limited.usage.turns) == ("completed", 1, 1)
    assert (killed.transcript.fault, killed.cap, killed.attempts) == (None, "self-kill", 1)
