"""The task `check`: decide whether a pull request passes, and pay for that at most once."""

from functools import partial

from headwater_gate.action import harm, trials
from headwater_gate.action.comment import CommentCache, result_key
from headwater_gate.action.context import ActionContext
from headwater_gate.action.free_checks import PR_TIER, FreeChecks, run_free_checks
from headwater_gate.action.result import NO_VERDICT, ActionResult, Blocker, PendingWork
from headwater_gate.action.runner import attempt, quoted
from headwater_gate.action.unmeasured import judge_unmeasured
from headwater_gate.base.console import note
from headwater_gate.base.errors import CannotJudge, CheckFailed, GateError
from headwater_gate.base.text import pluralize
from headwater_gate.github.client import GitHubError, connect
from headwater_gate.models.config import BASELINE
from headwater_gate.plan.prepared_run import PreparedRun
from headwater_gate.probe_files.layout import GATE_FILE
from headwater_gate.probe_files.load import working_rules_source

_NO_PR_TIER = Blocker(
    f"{GATE_FILE} on the base branch has no tier `{PR_TIER}`",
    "add that tier in a pull request of its own",
)


class PullRequestCheck:
    def __init__(self, context: ActionContext) -> None:
        self._context = context
        self._comment: CommentCache | None = None
        self._comment_error: GitHubError | None = None
        # A fork's token cannot write a comment, and its changes are never measured.
        if context.pull and not context.from_fork:
            try:
                self._comment = _read_comment(context)
            except GitHubError as error:
                self._comment_error = error

    def offer_shards(self) -> None:
        """Tell the workflow how to split the run, if one is due and is too large for one runner."""
        free = run_free_checks(self._context.repo, self._context.base())
        if free.prepared and free.prepared.shards > 1 and not self._result_without_trials(free):
            trials.offer_shards(free.prepared)

    def check(self) -> ActionResult | PendingWork:
        free = None
        try:
            free = run_free_checks(self._context.repo, self._context.base())
            result = self._result_without_trials(free)
        except GateError as error:
            result = ActionResult.of_error(error)
        if result:
            return self._publish(result, free)
        assert free and free.prepared
        plan = free.prepared.plan
        measure = partial(self._measure_and_publish, free, free.prepared)
        return PendingWork(plan.sandbox, measure, plan)

    def _result_without_trials(self, free: FreeChecks) -> ActionResult | None:
        """Return the result if it is known at no cost, or None if trials must run."""
        context, prepared = self._context, free.prepared
        if why := _why_no_run_is_due(context, free):
            return ActionResult("the free check passed", sections=[f"{why}, so no trial was run."])
        if not prepared and free.adopts_the_gate:
            why = f"the gate is being adopted, so the base branch has no tier `{PR_TIER}` yet"
            return ActionResult.unmeasured(why)
        if not prepared:
            return judge_unmeasured(context, _NO_PR_TIER)
        if self._comment_error:
            # The comment may hold a `hurts`, which nothing below may turn green.
            raise self._comment_error

        blocker = self._find_blocker(free, prepared)
        earlier = self._comment.recall(result_key(prepared.plan)) if self._comment else None
        if earlier:
            # A run with no verdict continues only if a person asks, or if its shards have just run.
            asked_to_continue = attempt() > 1 or context.inputs.shards
            if earlier.decision != NO_VERDICT or blocker or not asked_to_continue:
                return earlier
        if blocker == trials.NO_PROBE:
            return ActionResult.unmeasured(blocker.cause)
        if blocker:
            return judge_unmeasured(context, blocker)
        if prepared.errors:
            return ActionResult("the base branch's plan is rejected", CheckFailed.exit_code)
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
            return Blocker("the pull request is a draft", "mark it as ready for review")
        if label and not context.has_label(label):
            return Blocker(f"the paid run waits for the label `{label}`", "add that label")
        if free.new_audit_findings:
            cause = "the audit has new findings, and fixing them will change what is measured"
            return Blocker(cause, "fix those findings")
        return None

    def _measure_and_publish(self, free: FreeChecks, prepared: PreparedRun) -> ActionResult:
        try:
            result = self._measure(prepared)
        except GateError as error:
            result = ActionResult.of_error(error)
        return self._publish(result, free)

    def _measure(self, prepared: PreparedRun) -> ActionResult:
        assert self._comment
        key = result_key(prepared.plan)
        started = "Trials were started, and have not reached a decision."
        unfinished = ActionResult("No decision yet", CannotJudge.exit_code, NO_VERDICT, [started])
        self._comment.remember(key, unfinished)
        if not self._context.inputs.shards:
            # This fails before anything is spent if the comment cannot be written. Without a
            # comment, every push would pay again.
            self._comment.post(unfinished)
        results, result = trials.run_whole(self._context, prepared)
        if lost := harm.lost_rules(results):
            rules_source = working_rules_source(self._context.repo.root)
            result.findings += [
                harm.annotation(row, results.run.plan, rules_source) for row in lost
            ]
            result.sections.append(harm.how_to_retire(lost))
        result.only_costs_more = harm.cost_is_the_only_harm(results)
        self._comment.remember(key, result)
        return result

    def _publish(self, result: ActionResult, free: FreeChecks | None) -> ActionResult:
        """Complete the result and post it. A pull request with nothing to report gets none."""
        worth_a_comment = result.exit_code != 0
        if result.only_costs_more:
            harm.judge_cost(self._context, result)
        if free:
            _add_free_checks(result, free)
            if free.findings or free.instructions_changed or free.probe_changes:
                worth_a_comment = True
        if self._comment and (worth_a_comment or self._comment.comment):
            try:
                self._comment.post(result)
            except GitHubError as error:
                result.warnings.append(f"The comment was not written: {error.cause}")
        return result


def _read_comment(context: ActionContext) -> CommentCache:
    github = connect(context.repo, note, context.inputs.token)
    if not github:
        raise GitHubError(
            "the input `token` is empty", "remove that input to use the workflow's own token"
        )
    return CommentCache(github, context.pull["number"])


def _why_no_run_is_due(context: ActionContext, free: FreeChecks) -> str | None:
    if not context.pull:
        return "This event is not a pull request"
    if not free.has_gate_file:
        return f"This repository has no {GATE_FILE}"
    if not free.instructions_changed:
        return "The instruction files are the same as on the base branch"
    return None


def _add_free_checks(result: ActionResult, free: FreeChecks) -> None:
    result.sections += free.sections
    if free.plan_lines and not result.report:
        result.sections.append(f"The plan:\n\n{quoted(*free.plan_lines)}")
    if free.findings:
        count = pluralize(len(free.findings), "finding")
        measured = result.decision in ("helps", "hurts", "inconclusive")
        result.title = f"{result.title}, and {count}" if measured else count
        result.findings = free.findings + result.findings
        result.exit_code = CheckFailed.exit_code
