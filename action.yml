name: headwater-gate
description: Check each pull request, and measure whether its change to agent instructions hurts.

inputs:
  task:
    description: One of check, campaign, mine, plan and shard.
    default: check
  label:
    description: The paid run of a pull request waits for this label. Empty, it does not wait.
    default: ""
  require-measurement:
    description: A change to the instruction files that is not measured fails the check.
    default: "true"
  waiver-label:
    description: Added by someone with write access, this label lets an unmeasured change pass.
    default: headwater-gate-waived
  max-minutes:
    description: No trial starts after this many minutes. A re-run goes on from there.
    default: "300"
  shard:
    description: For the task shard, one item of the output shards, such as 2/3.
    default: ""
  shards:
    description: For check and campaign, the output shards of the task plan.
    default: ""
  token:
    description: Reads pull requests, writes the comment, and pushes the ledger and mined probes.
    default: ${{ github.token }}

outputs:
  decision:
    description: helps, hurts, inconclusive, no_verdict or not_measured.
    value: ${{ steps.work.outputs.decision || steps.start.outputs.decision }}
  spend:
    description: US dollars that this workflow run counted against the budget.
    value: ${{ steps.work.outputs.spend || steps.start.outputs.spend }}
  report:
    description: The path of the HTML report, if trials were run.
    value: ${{ steps.work.outputs.report }}
  shards:
    description: Of the task plan, a JSON list for a matrix. Empty if one runner will do.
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
      name: Prepare, and do what is free
      shell: bash
      env:
        HEADWATER_GATE_INPUTS: ${{ toJSON(inputs) }}
      run: exec "$RUNNER_TEMP/headwater-gate-launcher" action prepare

    # Ubuntu's AppArmor denies user namespaces. Only a throwaway runner is changed.
    # OpenCode searches with ripgrep.
    - name: Install bubblewrap
      if: steps.start.outputs.sandbox == 'bubblewrap' && runner.environment == 'github-hosted'
      shell: bash
      run: |
        sudo apt-get update -qq
        sudo apt-get install -qq bubblewrap ripgrep
        sudo sysctl --ignore -w kernel.apparmor_restrict_unprivileged_userns=0

    - if: steps.start.outputs.cache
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

    - if: steps.start.outputs.download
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

    # A decision stands without its artifact. A shard is of no use unless the final job gets it.
    - if: always() && steps.work.outputs.artifact
      continue-on-error: ${{ inputs.task != 'shard' }}
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.work.outputs.artifact }}
        path: ${{ steps.work.outputs.upload }}
