"""A server on GnuTLS, which can still behave like an old appliance. `gnutls-serv` cannot keep to loopback."""

import ctypes
import socketserver

from tests.support.http import raw
from tests.support.servers import Served

_SERVER, _PEM, _CERTIFICATE, _WRITING = 1, 1, 1, 1


class GnuTlsSite(Served, socketserver.ThreadingTCPServer):
    """Says "Welcome". `priority` is a GnuTLS priority string, and `pem` the path of a key and its chain."""

    daemon_threads = True

    def __init__(self, priority, pem):
        super().__init__(("127.0.0.1", 0), None)
        self._tls, self._priority = ctypes.CDLL("libgnutls.so.30"), priority.encode()
        self._credentials, path = ctypes.c_void_p(), bytes(pem)
        self._tls.gnutls_certificate_allocate_credentials(ctypes.byref(self._credentials))
        assert self._tls.gnutls_certificate_set_x509_key_file(self._credentials, path, path, _PEM) == 0
        self._tls.gnutls_certificate_set_known_dh_params(self._credentials, 25)
        assert self._tls.gnutls_priority_init(ctypes.byref(ctypes.c_void_p()), self._priority, None) == 0

    def finish_request(self, request, client_address):
        tls, session = self._tls, ctypes.c_void_p()
        tls.gnutls_init(ctypes.byref(session), _SERVER)
        tls.gnutls_priority_set_direct(session, self._priority, None)
        tls.gnutls_credentials_set(session, _CERTIFICATE, self._credentials)
        tls.gnutls_transport_set_int2(session, request.fileno(), request.fileno())
        if error := tls.gnutls_handshake(session):
            tls.gnutls_alert_send_appropriate(session, error)
        elif tls.gnutls_record_recv(session, ctypes.create_string_buffer(16384), ctypes.c_size_t(16384)) > 0:
            tls.gnutls_record_send(session, raw(), ctypes.c_size_t(len(raw())))
            tls.gnutls_bye(session, _WRITING)
        tls.gnutls_deinit(session)
