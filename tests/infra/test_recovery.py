import pytest

from farwatch.backends.aws import open_backend
from farwatch.backends.aws.keys import key_paths
from farwatch.store.vault import vault
from farwatch_infra import account, adopt
from tests.support.backends import HOME_REGION, NAMES


@pytest.mark.parametrize("backend", ["aws"], indirect=True)
@pytest.mark.parametrize("order", [1, -1])
def test_a_key_that_is_deleted_by_mistake_still_opens_its_secrets_and_a_deploy_puts_it_back(backend, order):
    sealed = vault(backend, "checks").seal(b"secret", "default")
    account.client.cache_clear()
    for path in key_paths(NAMES, "checks")[::order]:
        account.client("ssm", HOME_REGION).delete_parameter(Name=path)
        assert vault(open_backend(NAMES, regions=()), "checks").open(sealed, "default") == b"secret"
        adopt.complete_keys(NAMES)
    account.client.cache_clear()
