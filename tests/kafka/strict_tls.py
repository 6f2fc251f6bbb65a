"""`ave`, with the strict TLS defaults of Python 3.13 on any version."""

import ssl
import sys

_usual = ssl.create_default_context


def create_default_context(*arguments, **options):
    context = _usual(*arguments, **options)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


if __name__ == "__main__":
    from ave_cli.main import main

    ssl.create_default_context = create_default_context
    sys.exit(main())
