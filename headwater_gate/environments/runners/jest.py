"""How Jest is started."""

from headwater_gate.environments.runners.interface import Invocation, TestRequest
from headwater_gate.environments.runners.javascript import (
    SETTINGS,
    JavaScript,
    options_in,
    script_with,
    variables_in,
)


class Jest(JavaScript):
    program = "jest"
    failure_hides_teardown = True
    settings = (*SETTINGS, "jest*.config.*")

    def invoke(self, request: TestRequest) -> Invocation:
        script = script_with(request.project, request.directory, self.program)
        options = options_in(script, r"\s(--config|-c|--env)[ =]\S+|--runInBand", request.args)
        env = variables_in(script)
        if "--experimental-vm-modules" in script and "NODE_OPTIONS" not in request.env:
            env.setdefault("NODE_OPTIONS", "--experimental-vm-modules")
        # The order stays: older releases of Jest refuse the flag that would vary it.
        arguments = ["--ci", "--json", f"--outputFile={request.report}", "--coverage=false"]
        arguments += [
            "--bail=0",
            "--forceExit",
            "--watchman=false",
            *self.options_for_controls(request),
        ]
        arguments += ["--runTestsByPath", *request.files]
        return Invocation(["jest", *options], [*request.args, *arguments], env)
