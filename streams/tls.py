"""Makes Python's TLS clients trust exactly the certificates that librdkafka does."""

import ssl
from pathlib import Path


def context(authorities: Path | None) -> ssl.SSLContext:
    """Verifies the server's chain and name, against these authorities or else the system's."""
    return like_librdkafka(ssl.create_default_context(cafile=authorities))


def like_librdkafka(verifier: ssl.SSLContext) -> ssl.SSLContext:
    """From 3.13 on Python also demands extensions that a CA made by `openssl req -x509` lacks, such as key usage."""
    verifier.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return verifier
