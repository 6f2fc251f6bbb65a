"""What the audits show about the advice itself."""
