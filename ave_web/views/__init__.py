"""What the API reads from a journal. Each view does a bounded amount of work a call, and says where it stopped."""
