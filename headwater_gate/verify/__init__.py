"""Run a probe's tests and the required checks on a change."""
