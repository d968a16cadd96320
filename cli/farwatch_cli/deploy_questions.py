"""What `farwatch deploy` asks before it changes an account."""

import json
import sys
from pathlib import Path

from farwatch.fields.errors import BadInput
from farwatch.fields.problems import validate
from farwatch_infra.settings import DEFAULT_FILE, Settings, load_settings


def _ask(question: str) -> str | None:
    """None if no one is there to answer."""
    if sys.stdin.closed or not sys.stdin.isatty():
        return None
    sys.stdout.flush()
    print(question, end=" ", file=sys.stderr, flush=True)
    line = sys.stdin.readline()
    return line.strip() if line else None


def confirm_bootstrap(account: str, regions: list[str]) -> None:
    matter = f"the CDK is not bootstrapped in {', '.join(regions)}"
    answer = _ask(
        f"In account {account}, {matter}. Bootstrapping adds a bucket, a container repository and roles "
        "to each, one with administrator rights. Go on? [y/N]"
    )
    if (answer or "").lower() not in ("y", "yes"):
        raise BadInput(f"nothing was changed: {matter}; pass --bootstrap to allow that")


def ask_alarm_address(*, required: bool) -> str | None:
    """None for no address. If `required`, a script must say so with a flag."""
    answer = _ask("Which email address should AWS tell if Farwatch itself stops? (Enter for none)")
    if answer is None and required:
        raise BadInput(
            "nothing was changed: nobody would be told if Farwatch itself stops; "
            "pass --alarm-email ADDRESS, or --no-alarm-email"
        )
    return answer or None


def save_alarm_address(file: Path | None, settings: Settings, address: str) -> Settings:
    """In the settings file, or the next deploy would remove the subscription again."""
    file = file or DEFAULT_FILE
    validate(Settings, {"alarm_email": address})
    if settings.alarm_email == address:
        return settings
    by_hand = BadInput(f"cannot add the address to {file}: set `alarm_email` there yourself")
    try:
        before = file.read_bytes() if file.exists() else b""
        line = f"alarm_email: {json.dumps(address)}\n".encode()
        file.write_bytes(before + (b"\n" if before and not before.endswith(b"\n") else b"") + line)
    except OSError:
        raise by_hand from None
    try:
        saved = load_settings(file)
    except BadInput:  # It already has the key, or is not laid out with one key to a line.
        file.write_bytes(before)
        raise by_hand from None
    print(f"Saved `alarm_email` in {file}.")
    return saved
