"""A stub name server on loopback."""

import socketserver

import dns.exception
import dns.flags
import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset

from tests.support.servers import Served

SERVFAIL = "servfail"
SILENT = "silent"


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        wire, connection = self.request
        query = dns.message.from_wire(wire)
        if reply := self.server.answer(query):
            try:
                wire = reply.to_wire(want_shuffle=False, max_size=max(512, query.payload))
            except dns.exception.TooBig:
                reply.answer.clear()
                reply.flags |= dns.flags.TC
                wire = reply.to_wire()
            connection.sendto(wire, self.client_address)


class _StreamHandler(socketserver.StreamRequestHandler):
    def handle(self):
        while length := int.from_bytes(self.rfile.read(2)):
            if reply := self.server.stub.answer(dns.message.from_wire(self.rfile.read(length))):
                self.wfile.write(reply.to_wire(want_shuffle=False, max_size=65535, prepend_length=True))


class _OverTcp(Served, socketserver.ThreadingTCPServer):
    daemon_threads = True


class StubDns(Served, socketserver.UDPServer):
    """`zone` maps a name to `{"A": ["127.0.0.1"]}`, or to SERVFAIL or SILENT. Other names get `default`.

    It follows a CNAME within its zone, and truncates a long answer, which it then gives over TCP.
    """

    def __init__(self, zone=None, *, port=0):
        while True:
            self._tcp = _OverTcp(("127.0.0.1", port), _StreamHandler)
            try:
                super().__init__(self._tcp.server_address, _Handler)
                break
            except OSError:  # That port is free for TCP only.
                self._tcp.server_close()
                if port:
                    raise
        self._tcp.stub = self
        self.zone, self.default, self.questions = zone or {}, None, []
        self.ttl_s = 0

    def __enter__(self):
        self._tcp.__enter__()
        return super().__enter__()

    def __exit__(self, *_):
        self._tcp.__exit__()
        super().__exit__()

    @property
    def endpoint(self):
        return f"127.0.0.1:{self.port}"

    def answer(self, query):
        question = query.question[0]
        name, kind = (
            question.name.to_text(omit_final_dot=True).lower(),
            dns.rdatatype.to_text(question.rdtype),
        )
        self.questions.append((name, kind))
        entry = self.zone.get(name, self.default)
        if entry == SILENT:
            return None
        reply = dns.message.make_response(query)
        reply.flags |= dns.flags.RA
        if entry in (None, SERVFAIL):
            reply.set_rcode(dns.rcode.SERVFAIL if entry else dns.rcode.NXDOMAIN)
        elif values := entry.get(kind):
            reply.answer.append(dns.rrset.from_text_list(question.name, self.ttl_s, "IN", kind, values))
        elif alias := entry.get("CNAME"):
            reply.answer.append(dns.rrset.from_text_list(question.name, self.ttl_s, "IN", "CNAME", alias))
            if values := self.zone.get(alias[0].removesuffix(".").lower(), {}).get(kind):
                reply.answer.append(dns.rrset.from_text_list(alias[0], self.ttl_s, "IN", kind, values))
        return reply
