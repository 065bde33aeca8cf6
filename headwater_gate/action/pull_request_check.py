"""The task `check`: judge a pull request, and pay for that at most once."""

from functools import partial

from headwater_gate.action import trials
from headwater_gate.action.comment import CommentCache, result_key
from headwater_gate.action.context import ActionContext, ActionResult, Blocker, Work
from headwater_gate.action.free_checks import PR_TIER, FreeChecks, run_free_checks
from headwater_gate.action.runner import attempt, quoted
from headwater_gate.action.unmeasured import judge_unmeasured
from headwater_gate.base.console import note
from headwater_gate.base.errors import CannotJudge, CheckFailed, GateError
from headwater_gate.base.text import pluralize
from headwater_gate.github.client import GitHubError, connect
from headwater_gate.models.config import BASELINE
from headwater_gate.plan.prepared_run import PreparedRun


class PullRequestCheck:
    def __init__(self, context: ActionContext) -> None:
        self._context = context
        self._comment: CommentCache | None = None
        self._unreadable: GateError | None = None
        if context.pull and not context.from_fork:
            try:
                if not (github := connect(context.repo, note, context.inputs.token)):
                    raise GitHubError("there is no token", "leave out the input `token`")
                self._comment = CommentCache(github, context.pull["number"])
            except GitHubError as error:
                self._unreadable = error

    def plan(self) -> None:
        free = run_free_checks(self._context.repo, self._context.base())
        if not self._without_paying(free) and free.prepared:
            trials.offer_shards(free.prepared)

    def check(self) -> ActionResult | Work:
        free = None
        try:
            free = run_free_checks(self._context.repo, self._context.base())
            result = self._without_paying(free)
        except GateError as error:
            result = ActionResult.of_error(error)
        if result:
            return self._publish(result, free)
        assert free and free.prepared
        plan = free.prepared.plan
        return Work(plan.sandbox, partial(self._measure_and_publish, free, free.prepared), plan)

    def _measure_and_publish(self, free: FreeChecks, prepared: PreparedRun) -> ActionResult:
        try:
            result = self._measure(prepared)
        except GateError as error:
            result = ActionResult.of_error(error)
        return self._publish(result, free)

    def _publish(self, result: ActionResult, free: FreeChecks | None) -> ActionResult:
        if free:
            _add_free_part(result, free)
        news = result.exit_code or (free and (free.instructions_changed or free.probe_changes))
        if self._comment and (news or self._comment.comment):
            try:
                self._comment.post(result)
            except GitHubError as error:
                result.warnings.append(f"The comment was not written: {error.cause}")
        return result

    def _without_paying(self, free: FreeChecks) -> ActionResult | None:
        """None if trials must run."""
        context = self._context
        if not (context.pull and free.instructions_changed):
            why = "The corpus is as on the base" if context.pull else "This is no pull request"
            return ActionResult("the free check passed", sections=[f"{why}, so no trial was run."])
        if not (prepared := free.prepared):
            why = f"the base branch has no tier `{PR_TIER}` yet, as when the gate is being adopted"
            return ActionResult.unmeasured(why)
        if self._unreadable:
            # The comment may hold a `hurts`, which nothing below may turn green.
            raise self._unreadable
        paid = self._comment.recall(result_key(prepared.plan)) if self._comment else None
        blocker = self._find_blocker(free, prepared)
        asked_again = (attempt() > 1 or context.inputs.shards) and not blocker
        if paid and not (paid.decision == "no_verdict" and asked_again):
            return paid
        if blocker == trials.NO_PROBE:
            return ActionResult.unmeasured(trials.NO_PROBE.cause)
        if blocker:
            return judge_unmeasured(context, blocker)
        if prepared.errors:
            return ActionResult("the base's plan is refused", CheckFailed.exit_code)
        return None

    def _find_blocker(self, free: FreeChecks, prepared: PreparedRun) -> Blocker | None:
        context, label = self._context, self._context.inputs.label
        in_the_plan = trials.find_blocker(prepared, BASELINE)
        if context.from_fork and in_the_plan != trials.NO_PROBE:
            fix = "read the change, push it to a branch of this repository, and open that instead"
            return Blocker("a fork's changes are never run with secrets", fix)
        if in_the_plan:
            return in_the_plan
        if context.pull["draft"]:
            return Blocker("drafts wait", "mark the pull request as ready for review")
        if label and not context.has_label(label):
            return Blocker(f"the paid run waits for the label `{label}`", "add that label")
        if free.audit:
            cause = "the audit's new findings come first, since their fix changes what is measured"
            return Blocker(cause, "fix those findings")
        return None

    def _measure(self, prepared: PreparedRun) -> ActionResult:
        assert self._comment
        context, key = self._context, result_key(prepared.plan)
        started = "Trials were started, and have reached no verdict."
        unfinished = ActionResult("no verdict yet", CannotJudge.exit_code, "no_verdict", [started])
        self._comment.remember(key, unfinished)
        if not context.inputs.shards:
            # Where this cannot be written, every push would pay again.
            self._comment.post(unfinished)
        _, result = trials.run_whole(context, prepared)
        self._comment.remember(key, result)
        return result


def _add_free_part(result: ActionResult, free: FreeChecks) -> None:
    result.sections += free.sections
    if free.plan and not result.report:
        result.sections.append(f"The plan:\n\n{quoted(*free.plan)}")
    if findings := free.guard + free.audit:
        count = pluralize(len(findings), "finding")
        paid = result.decision in ("helps", "hurts", "inconclusive")
        result.title = f"{result.title}, and {count}" if paid else count
        result.findings += findings
        result.exit_code = CheckFailed.exit_code
