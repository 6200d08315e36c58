"""Arrays of nodes that follow NumPy's rules, although their number of rows is unknown."""
