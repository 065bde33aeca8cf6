"""How each test runner is started, and how its report is read."""
