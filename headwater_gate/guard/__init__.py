"""The commit hook: a change that affects grading needs a higher version."""
