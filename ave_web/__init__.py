"""The JSON API and the dashboard, served alike over a data directory and over Kafka.

`server.listening` serves a `Backend`. A backend takes events and lends a `JournalReader`; the outputs, the time series
and the list of decisions are all read from the journal, which is why any worker can answer for any pool.
"""
