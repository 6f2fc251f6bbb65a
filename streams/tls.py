"""Where TLS is needed, and clients that trust exactly the certificates that librdkafka does."""

import ipaddress
import ssl
from pathlib import Path


def is_loopback(host: str) -> bool:
    """Whether traffic to it stays on the machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def context(authorities: Path | None) -> ssl.SSLContext:
    """Verifies the server's chain and name, against these authorities or else the system's."""
    return like_librdkafka(ssl.create_default_context(cafile=authorities))


def like_librdkafka(verifier: ssl.SSLContext) -> ssl.SSLContext:
    """From 3.13 on Python also demands extensions that a CA made by `openssl req -x509` lacks, such as key usage."""
    verifier.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return verifier
