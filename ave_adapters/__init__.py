"""The outside world: its formats as events and back, text for people, and the processes that work is spread over."""
