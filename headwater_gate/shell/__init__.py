"""Which files a shell command showed to the model, judged by its text and its result.

Nothing is run. `walk.shell_reads` is the entry point: `syntax` parses the command, `walk` follows
its control flow, `commands` and `programs` work out what each simple command may print, and
`output` checks that against what the log shows.
"""
