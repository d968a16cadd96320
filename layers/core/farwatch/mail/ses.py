"""Amazon SES. Each recipient has a call of their own, because one that SES rejects fails the whole call."""

from collections.abc import Mapping

from farwatch.aws import AwsError, call_aws
from farwatch.backends.parallel import in_parallel
from farwatch.mail.refusal import Refusal


def send(sender: str, messages: Mapping[str, bytes]) -> dict[str, Refusal]:
    """`messages` are by recipient."""

    def send_one(address: str) -> Refusal | None:
        try:
            call_aws(
                "sesv2",
                None,
                "send_email",
                FromEmailAddress=sender,
                Destination={"ToAddresses": [address]},
                Content={"Raw": {"Data": messages[address]}},
            )
        except AwsError as error:
            if error.code == "MessageRejected":  # Retried, because verifying the address mends it.
                return Refusal(
                    f"{error}: the sender must be verified, and in the SES sandbox this address too"
                )
            return Refusal(str(error), error.permanent, general=not error.permanent)
        return None

    outcomes = zip(messages, in_parallel(send_one, messages), strict=True)
    return {address: refusal for address, refusal in outcomes if refusal}
