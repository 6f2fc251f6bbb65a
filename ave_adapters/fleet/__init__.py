"""Fleet files: a pool's workers, verifiers and policy in one document, checked and applied as a whole."""
