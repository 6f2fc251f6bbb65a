"""What is believed of workers, verifiers and candidates. It takes observations and answers questions."""
