"""The GitHub Action: what each task does, and what it tells the runner and the pull request."""
