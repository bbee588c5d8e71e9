"""The `ttt` command. It parses options, calls the rest of ttt, and prints the results."""
