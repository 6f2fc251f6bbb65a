"""The formats of the outside world as events, and back."""
