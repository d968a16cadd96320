"""What the CDK CLI runs."""

import os
import sys
from pathlib import Path

from farwatch.fields.errors import BadInput
from farwatch_infra.bundles import PYTHON, build_bundles, compiler
from farwatch_infra.settings import FILE_VARIABLE, load_settings
from farwatch_infra.toolkit import pass_on_node_warnings


def main() -> None:
    pass_on_node_warnings()
    import aws_cdk as cdk

    from farwatch_infra.app import add_stacks

    path = os.environ.get(FILE_VARIABLE)
    settings = load_settings(Path(path) if path else None)
    # CloudFormation adopts only resources whose names are literal, and the bucket's has the account in it.
    account = settings.account or os.environ.get("CDK_DEFAULT_ACCOUNT") or None
    if not compiler():
        print(
            f"No Python {PYTHON} was found to precompile the layers, so cold starts will take longer. "
            f"To mend that, run `uv python install {PYTHON}`.",
            file=sys.stderr,
        )
    app = cdk.App()
    add_stacks(app, settings.model_copy(update={"account": account}), build_bundles(settings.network.ca_file))
    app.synth()


try:
    main()
except BadInput as error:
    sys.exit(f"farwatch: {error}")
