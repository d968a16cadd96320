"""Amazon SES. Each recipient has a call of their own, because one that SES rejects fails the whole call."""

from collections.abc import Mapping

from farwatch.aws import AwsError, call_aws
from farwatch.backends.parallel import in_parallel
from farwatch.mail.feedback import KIND_TAG, MailKind
from farwatch.mail.refusal import Refusal
from farwatch.mail.settings import MailSettings


def send(settings: MailSettings, kind: MailKind, messages: Mapping[str, bytes]) -> dict[str, Refusal]:
    """`messages` are by recipient."""
    reported = {"ConfigurationSetName": settings.configuration_set} if settings.configuration_set else {}

    def send_one(address: str) -> Refusal | None:
        try:
            call_aws(
                "sesv2",
                None,
                "send_email",
                FromEmailAddress=settings.sender,
                Destination={"ToAddresses": [address]},
                Content={"Raw": {"Data": messages[address]}},
                EmailTags=[{"Name": KIND_TAG, "Value": kind}],
                **reported,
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
