# Runs the guard of this checkout: install it first, with `pip install -e .`.
default_install_hook_types: [pre-commit, pre-merge-commit, pre-push]
repos:
  - repo: local
    hooks:
      - id: headwater-gate-guard
        name: headwater-gate guard
        entry: headwater-gate guard
        language: system
        always_run: true
        pass_filenames: false
        stages: [pre-commit, pre-merge-commit]
      - id: headwater-gate-push
        name: headwater-gate guard --push
        entry: headwater-gate guard --push
        language: system
        always_run: true
        pass_filenames: false
        stages: [pre-push]
