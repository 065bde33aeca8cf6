# They always run: pre-commit never passes a deleted file to a hook.
- id: headwater-gate-guard
  name: headwater-gate guard
  description: Check that changes to how probes are graded raise a version.
  entry: headwater-gate guard
  language: python
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"
- id: headwater-gate-push
  name: headwater-gate guard --push
  description: Check what a rebase, cherry-pick or revert did to probes/ before it is pushed.
  entry: headwater-gate guard --push
  language: python
  always_run: true
  pass_filenames: false
  stages: [pre-push]
  minimum_pre_commit_version: "3.2.0"
- id: headwater-gate-audit
  name: headwater-gate audit
  description: Find faults in the instructions for coding agents, without running one.
  entry: headwater-gate audit
  language: python
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"
