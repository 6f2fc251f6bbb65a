"""Sorts a table's unlabelled rows into accept, reject and needs a person, from a random sample of labels."""
