name: headwater-gate
description: Check each pull request, and measure whether its change to agent instructions hurts.

inputs:
  task:
    description: >-
      What to do. `check` checks a pull request, `campaign` measures the instruction files against
      none, and `mine` offers new probes. `plan` and `shard` split a large run among runners.
    default: check
  label:
    description: If set, a paid run starts only once the pull request has this label.
    default: ""
  require-measurement:
    description: Whether the check fails if the instruction files changed and were not measured.
    default: "true"
  waiver-label:
    description: >-
      The label with which someone who has write access accepts a change that was not measured, or
      whose only harm is a rise in cost.
    default: headwater-gate-waived
  max-minutes:
    description: No trial starts after this many minutes. Re-run the workflow to continue.
    default: "300"
  shard:
    description: For the task `shard`, the part to run, such as 2/3. Take it from the output `shards`.
    default: ""
  shards:
    description: For the tasks `check` and `campaign`, the output `shards` of the task `plan`.
    default: ""
  token:
    description: The GitHub token for reading pull requests, commenting, and pushing our branches.
    default: ${{ github.token }}

outputs:
  decision:
    description: One of helps, hurts, inconclusive, no_verdict or not_measured.
    value: ${{ steps.work.outputs.decision || steps.start.outputs.decision }}
  spend:
    description: US dollars that this workflow run counted against the budget.
    value: ${{ steps.work.outputs.spend || steps.start.outputs.spend }}
  report:
    description: The path of the HTML report, if trials were run.
    value: ${{ steps.work.outputs.report }}
  shards:
    description: From the task `plan`, a JSON list for a job matrix. Empty if one runner is enough.
    value: ${{ steps.start.outputs.shards }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.13"
        update-environment: false

    - name: Install headwater-gate
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" "$PYTHON"

    - id: start
      name: Run the free checks, and find out what else is needed
      shell: bash
      env:
        HEADWATER_GATE_INPUTS: ${{ toJSON(inputs) }}
      run: exec "$RUNNER_TEMP/headwater-gate-launcher" action prepare

    # Ubuntu's AppArmor denies user namespaces. We lift that only on GitHub's own runners,
    # which are thrown away after the job.
    # OpenCode searches with ripgrep.
    - name: Install bubblewrap
      if: steps.start.outputs.sandbox == 'bubblewrap' && runner.environment == 'github-hosted'
      shell: bash
      run: |
        sudo apt-get update -qq
        sudo apt-get install -qq bubblewrap ripgrep
        sudo sysctl --ignore -w kernel.apparmor_restrict_unprivileged_userns=0

    - name: Cache the test environments
      if: steps.start.outputs.cache
      uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.start.outputs.cache }}
        key: headwater-gate-${{ runner.os }}-${{ runner.arch }}-${{ inputs.task }}-${{ hashFiles('probes/**/*.yml') }}
        restore-keys: headwater-gate-${{ runner.os }}-${{ runner.arch }}-

    - name: Fetch the trials that are paid for already
      if: steps.start.outputs.resume
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.start.outputs.trials }}
        key: ${{ steps.start.outputs.trials_key }}
        restore-keys: ${{ steps.start.outputs.trials_key }}

    - name: Download the shards
      if: steps.start.outputs.download
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: headwater-gate-shard-*
        merge-multiple: true
        path: ${{ steps.start.outputs.download }}

    - id: work
      name: Run trials or mine
      if: steps.start.outputs.cache
      shell: bash
      env:
        HEADWATER_GATE_INPUTS: ${{ toJSON(inputs) }}
      run: exec "$RUNNER_TEMP/headwater-gate-launcher" action execute

    - name: Keep the trials for a re-run
      if: always() && steps.work.outputs.artifact
      continue-on-error: true
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.start.outputs.trials }}
        key: ${{ steps.start.outputs.trials_key }}${{ steps.work.outputs.artifact }}

    # A failed upload does not change a decision. It fails only a shard, which the final job needs.
    - name: Upload the report and the trials
      if: always() && steps.work.outputs.artifact
      continue-on-error: ${{ inputs.task != 'shard' }}
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.work.outputs.artifact }}
        path: ${{ steps.work.outputs.upload }}
