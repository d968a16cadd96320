"""A second look at a chain that libcurl calls expired.

BoringSSL takes the first issuer that it finds. So it refuses a server that sends an expired intermediate
ahead of its renewal, where browsers and OpenSSL find the valid path.
"""

import asyncio
from base64 import b64encode
from hashlib import sha256

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from farwatch.checks.contexts import verifying_context
from farwatch.checks.session import CheckSession
from farwatch.fields.urls import Url


async def verified_key(url: Url, address: str, session: CheckSession, deadline: float) -> bytes | None:
    """The server's public key, as a pin for libcurl, if OpenSSL accepts its chain and its name."""
    if not (context := await verifying_context(session.settings.ca_file)):
        return None
    try:
        async with asyncio.timeout_at(deadline):
            opened, _ = await session.dial_web((address,), url.port, deadline)
            transport, _ = await asyncio.get_running_loop().create_connection(
                asyncio.Protocol, sock=opened, ssl=context, server_hostname=url.host.removesuffix(".")
            )
        leaf = transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
        transport.abort()
        key = x509.load_der_x509_certificate(leaf).public_key()
    except (OSError, ValueError):
        return None
    return b"sha256//" + b64encode(
        sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    )
