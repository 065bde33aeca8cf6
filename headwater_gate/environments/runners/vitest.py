"""How vitest is started."""

import posixpath

from headwater_gate.environments.runners.interface import Invocation, TestRequest
from headwater_gate.environments.runners.javascript import (
    SETTINGS,
    JavaScript,
    options_in,
    script_with,
    variables_in,
)


class Vitest(JavaScript):
    program = "vitest"
    failure_hides_teardown = True
    settings = (
        *SETTINGS,
        "vitest*.config.*",
        "vitest.workspace.*",
        "vitest.projects.*",
        "vite.config.*",
        "postcss.config.*",
        ".postcssrc*",
    )

    def invoke(self, request: TestRequest) -> Invocation:
        script = script_with(request.project, request.directory, self.program)
        options = options_in(
            script, r"\s(--config|-c|--environment|--root)[ =]\S+|--globals|--dom\b", request.args
        )
        arguments = ["--reporter=json", "--reporter=dot", f"--outputFile.json={request.report}"]
        arguments += ["--coverage.enabled=false", *self.options_for_controls(request)]
        if request.seed is not None:
            arguments += ["--sequence.shuffle", f"--sequence.seed={request.seed}"]
        # vitest takes these as parts of a path, and `./` is part of none.
        files = [posixpath.normpath(file) for file in request.files]
        return Invocation(
            ["vitest", "run", *options], [*files, *request.args, *arguments], variables_in(script)
        )
