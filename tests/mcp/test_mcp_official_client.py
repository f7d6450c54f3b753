"""nyxbox mcp, through the protocol's own TypeScript SDK."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support import need

SDK = "@modelcontextprotocol/sdk@1.32.3"


@pytest.mark.slow
@pytest.mark.timeout(300)
def test_the_official_client(nyxbox, tmp_path):
    npm, node = (need(name, shutil.which(name)) for name in ("npm", "node"))
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
    subprocess.run([npm, "install", *flags, "--prefix", tmp_path, SDK], check=True)
    script = shutil.copy(Path(__file__).with_name("official_client.mjs"), tmp_path)
    command = [node, script, nyxbox.program, nyxbox.workspace, nyxbox.mark]
    assert subprocess.check_output(command, env=nyxbox.env, timeout=120) == b"passed\n"
