"""What a shell line did, judged by its text and its result. Nothing is run, and `syntax` parses.

`walk.shell_reads` says which files the line showed to the model: `walk` follows its control flow,
`commands` and `programs` work out what each simple command may print, and `output` checks that
against what the log shows.

`ran.shell_commands` says which commands it ran: `control_flow` and `simple_commands` follow all the
`outcomes` that the log allows, and `edits` knows which files a command writes.
"""
