"""The GitHub API and the Actions runner's files."""
