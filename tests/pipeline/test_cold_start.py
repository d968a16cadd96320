import subprocess
import sys

import pytest


@pytest.mark.parametrize("function", ["probe", "drain", "notify", "publish"])
def test_a_queue_handler_does_not_load_the_parser_of_powertools(function):
    """Powertools' batch utility loads it if pydantic was imported first."""
    code = f"import sys, farwatch_functions.{function}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "aws_lambda_powertools.utilities.parser" not in loaded.split()
