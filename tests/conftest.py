"""Settings and fixtures that the tests share."""

import os
import subprocess
import sys

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def python():
    """Run code in a new interpreter with extra environment variables. Return what it prints."""

    def run(code, cwd=None, **variables):
        done = subprocess.run(
            [sys.executable, "-c", code],
            cwd=cwd,
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
