"""What `init` and `doctor` do."""
