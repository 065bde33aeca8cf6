"""Which files a shell command showed to the model, judged by its text and its result."""
