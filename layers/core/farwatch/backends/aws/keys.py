"""Keys, as SecureString parameters."""

from botocore.exceptions import ClientError

from farwatch.backends import limits
from farwatch.backends.aws.calls import aws_errors, error_code, was_resent
from farwatch.backends.aws.clients import Clients
from farwatch.backends.names import Names


def key_paths(names: Names, name: str) -> tuple[str, str]:
    """SSM cannot undo a delete, so each key has a spare copy under another top-level path."""
    path = names.key_parameter(name)
    return path, path.replace("/farwatch/", "/farwatch-spare/", 1)


class ParameterKeys:
    def __init__(self, clients: Clients, names: Names) -> None:
        self._client = clients.ssm
        self._names = names

    def get(self, name: str) -> str | None:
        """The spare copy answers for a key that was deleted, so no new key is ever made in its place."""
        limits.check_key_name(name)
        path, spare = key_paths(self._names, name)
        with aws_errors():
            reply = self._client().get_parameters(Names=[path, spare], WithDecryption=True)
        found = {parameter["Name"]: parameter["Value"] for parameter in reply["Parameters"]}
        return found.get(path) or found.get(spare)

    def put(self, name: str, value: str, *, overwrite: bool = False) -> bool:
        limits.check_key_name(name)
        limits.check_key_value(value)
        path, spare = key_paths(self._names, name)
        with aws_errors():
            try:
                self._put(path, value, overwrite=overwrite)
            except ClientError as error:
                if error_code(error) != "ParameterAlreadyExists":
                    raise
                if not (was_resent(error) and self.get(name) == value):
                    return False
            self._put(spare, value, overwrite=True)
        return True

    def _put(self, path: str, value: str, *, overwrite: bool) -> None:
        self._client().put_parameter(Name=path, Value=value, Type="SecureString", Overwrite=overwrite)
