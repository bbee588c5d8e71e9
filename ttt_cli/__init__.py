"""The `ttt` command: it parses, wires and prints."""
