name: headwater-gate

# The Action as each pull request leaves it, on this project's own shelf. No secret, so no spend:
# a change to the instruction files needs the waiver label.
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:

permissions: {}

concurrency:
  group: headwater-gate-${{ github.ref }}

jobs:
  check:
    name: headwater-gate
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pull-requests: write # The comment.
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./ # zizmor: ignore[self-repository] act and actionlint reject `$/`.
