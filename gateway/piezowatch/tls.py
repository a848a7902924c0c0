"""TLS for MQTT and InfluxDB, always with the server's certificate and name verified."""

import ssl

from piezowatch.errors import InputError
from piezowatch.settings import Tls


def client_context(tls: Tls) -> ssl.SSLContext:
    authority, certificate, key = (
        entry.file if entry else None for entry in (tls.ca_file, tls.cert_file, tls.key_file)
    )
    try:
        context = ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise InputError(f"{authority}: not usable as an authority's certificate: {error.strerror}") from None
    if certificate:
        try:
            context.load_cert_chain(certificate, key, password="")  # without one, OpenSSL would ask at the terminal
        except OSError as error:
            files = f"{certificate}, {key}" if key else certificate
            raise InputError(f"{files}: not a certificate with its unencrypted key: {error.strerror}") from None
    return context
