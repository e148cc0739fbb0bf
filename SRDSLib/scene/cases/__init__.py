"""From nodes and files to a list of cases."""
