"""A private CA as plain `openssl req -x509` makes it, with no key usage, and a server certificate from it."""

from datetime import UTC, datetime, timedelta

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def _pkcs8(key):
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def issue(authority_path, server_path):
    """Writes the CA's certificate, and the key and certificate of 127.0.0.1."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=Private CA")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=30))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    authority_path.write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    leaf = trustme.CA.from_pem(authority_path.read_bytes(), _pkcs8(key)).issue_cert("127.0.0.1")
    leaf_key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None)
    server_path.write_bytes(_pkcs8(leaf_key) + leaf.cert_chain_pems[0].bytes())
