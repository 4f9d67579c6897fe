"""One module per command, with `HELP`, `add_arguments` and `run_command`. Heavy imports stay inside functions."""
