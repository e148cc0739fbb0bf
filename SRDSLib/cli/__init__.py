"""The `srds` command.

A module's `COMMANDS` gives each command's arguments and its function, whose docstring is its help
and ends with an example. It imports its workflow inside, so that `--help` needs no NumPy.
"""
