"""`python -m bone_service.healthcheck`: exits with 0 if the service on this machine is ready.

It reads no settings but BONE_PORT, which spares it the imports, so it tries both HTTP and HTTPS.
It sends no secret, and a certificate seldom names the loopback address, so none is verified.
"""

import os
import ssl
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection

_TIMEOUT = 7  # seconds


def is_ready(port: int) -> bool:
    unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unverified.check_hostname = False
    unverified.verify_mode = ssl.CERT_NONE
    for connection in (
        HTTPConnection("127.0.0.1", port, timeout=_TIMEOUT),
        HTTPSConnection("127.0.0.1", port, timeout=_TIMEOUT, context=unverified),
    ):
        with suppress(ConnectionError, HTTPException, ssl.SSLError), closing(connection):
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
    return False


if __name__ == "__main__":
    sys.exit(0 if is_ready(int(os.environ.get("BONE_PORT") or 8000)) else "Not ready.")
