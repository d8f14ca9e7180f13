"""One module a group of tables. The docstring of a section is its heading."""
