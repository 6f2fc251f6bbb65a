"""Tables as people save them: one reader for every command, and the writer that goes with it.

`formats` turns a file into a `Table` of text. `reading` turns tables into a matrix of items by verifiers or workers.
"""
