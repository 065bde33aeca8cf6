"""Git, files, errors and text: what every other package shares."""
