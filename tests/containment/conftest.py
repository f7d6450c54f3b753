"""The probe makes Linux's calls, so these tests are Linux's."""

import sys

if sys.platform != "linux":
    collect_ignore_glob = ["test_*.py"]
