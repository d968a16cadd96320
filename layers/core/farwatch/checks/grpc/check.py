"""One call of grpc.health.v1.Health/Check. h2 speaks HTTP/2, and each message has a single field."""

from dataclasses import dataclass, field

from h2 import events
from h2.connection import H2Connection
from h2.exceptions import H2Error
from h2.settings import SettingCodes

from farwatch.checks import USER_AGENT
from farwatch.checks.endpoints import join_endpoint
from farwatch.checks.failure import Failure
from farwatch.checks.grpc.model import GrpcMonitor
from farwatch.checks.session import CheckSession
from farwatch.checks.stream import Stream, open_stream
from farwatch.results.outcome import Outcome

_CALL = 1
"""The id of a connection's first HTTP/2 stream."""
_SETTINGS_FRAME = 4
_FRAME_HEADER_BYTES = 9
_SERVING = 1
_HEALTH = {0: "UNKNOWN", 2: "NOT_SERVING", 3: "SERVICE_UNKNOWN"}
_STATUSES = (
    "OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
    "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE",
    "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
)  # fmt: skip
_STATUS_NAMES = {str(number).encode(): name for number, name in enumerate(_STATUSES)}
_MEANINGS = {"NOT_FOUND": ": it does not know this service", "UNIMPLEMENTED": ": it has no health service"}


@dataclass
class _Answer:
    headers: dict[bytes, bytes] = field(default_factory=dict)
    """With the trailers."""
    body: bytes = b""


async def check(monitor: GrpcMonitor, session: CheckSession, deadline: float) -> Outcome:
    async with open_stream(session, monitor.host, monitor.port, deadline) as stream:
        if monitor.tls:
            await stream.start_tls(monitor.server_name or monitor.host, verify=monitor.verify_tls, alpn="h2")
        try:
            _judge(await _call(monitor, stream), stream)
        except Failure as failure:
            if not monitor.tls and failure.error in ("protocol_error", "empty_response"):
                failure.detail += "; if it uses TLS, set tls: true"
            raise
        return stream.passed()


async def _call(monitor: GrpcMonitor, stream: Stream) -> _Answer:
    client, answer = H2Connection(), _Answer()
    client.initiate_connection()
    client.update_settings({SettingCodes.ENABLE_PUSH: 0})
    client.send_headers(_CALL, _headers(monitor))
    client.send_data(_CALL, _request(monitor.service or ""), end_stream=True)
    stream.write(client.data_to_send())
    # h2 would take an HTTP/1 reply for the start of a huge frame, and wait for the rest.
    chunk = await stream.read(_FRAME_HEADER_BYTES)
    if chunk[3] != _SETTINGS_FRAME:
        raise stream.not_speaking("HTTP/2")
    while chunk:
        try:
            arrived = client.receive_data(chunk)
        except (H2Error, ValueError):
            raise stream.not_speaking("HTTP/2") from None
        for event in arrived:
            match event:
                case events.ResponseReceived() | events.TrailersReceived():
                    answer.headers.update(event.headers)
                case events.DataReceived():
                    answer.body += event.data
                case events.StreamEnded():
                    return answer
                case events.StreamReset() | events.ConnectionTerminated():
                    reason = getattr(event.error_code, "name", event.error_code)
                    raise Failure("grpc_error", f"{stream.where} ended the call with HTTP/2 code {reason}")
        too_long = len(answer.body) > client.max_inbound_frame_size
        if too_long or answer.headers.get(b":status", b"200") != b"200":
            return answer
        stream.write(client.data_to_send())
        chunk = await stream.receive()
    raise stream.closed_early()


def _headers(monitor: GrpcMonitor) -> list[tuple[str, str]]:
    own = {
        ":method": "POST",
        ":scheme": "https" if monitor.tls else "http",
        ":path": "/grpc.health.v1.Health/Check",
        ":authority": join_endpoint(monitor.server_name or monitor.host, monitor.port),
        "content-type": "application/grpc",
        "te": "trailers",
        "user-agent": USER_AGENT,
    }
    metadata = {name.lower(): value.get_secret_value() for name, value in (monitor.headers or {}).items()}
    return list((own | metadata).items())


def _request(service: str) -> bytes:
    """A HealthCheckRequest, after a byte for "not compressed" and its length. The name is under 128 bytes."""
    message = bytes([0x0A, len(service)]) + service.encode() if service else b""
    return b"\0" + len(message).to_bytes(4) + message


def _judge(answer: _Answer, stream: Stream) -> None:
    """The server's own message is left out, because it may repeat the metadata."""
    status = _STATUS_NAMES.get(answer.headers.get(b"grpc-status", b""))
    http_status = answer.headers.get(b":status", b"")
    if status and status != "OK":
        raise Failure("grpc_error", f"{stream.where} answered {status}{_MEANINGS.get(status, '')}")
    if http_status != b"200" and http_status.isdigit() and len(http_status) == 3:
        failure = Failure("grpc_error", f"{stream.where} answered with HTTP status {int(http_status)}")
        failure.status_code = int(http_status)
        raise failure
    message = answer.body[5:]
    if not status or answer.body[:5] != b"\0" + len(message).to_bytes(4):
        raise stream.not_speaking("gRPC")
    # A HealthCheckResponse starts with field 1, which is left out when it is 0.
    health = message[1] if len(message) > 1 and message[0] == 0x08 else 0
    if health != _SERVING:
        raise Failure("not_serving", f"{stream.where} reports {_HEALTH.get(health, f'status {health}')}")
