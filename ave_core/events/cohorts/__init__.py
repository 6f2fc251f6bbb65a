"""The events of cohorts, with their settings and limits."""
