"""No change of verdict without a version bump."""
