"""Records, git, files and errors: what every other layer shares."""
