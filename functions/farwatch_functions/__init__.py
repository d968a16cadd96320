"""One thin handler per Lambda function."""

import sys

# botocore imports pyOpenSSL wherever it is installed, and then does not use it. That slows every cold start.
sys.modules.setdefault("urllib3.contrib.pyopenssl", None)  # type: ignore[arg-type]
