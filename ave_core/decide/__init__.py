"""What to do: pure functions from a record, the situation and the model to a typed decision."""
