"""One module a group of figures. The docstring of a section is its line in `--help`."""
