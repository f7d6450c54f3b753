"""Real libkrun, on the KVM of an emulated host. That host boots once, for all of the cases."""

import shlex
import shutil

import pytest
import vm_fixtures

from hosts import emulated
from support import need


@pytest.mark.slow
@pytest.mark.timeout(2400)
def test_the_core_cases_and_those_that_need_kvm(build, image):
    need("emulated-host", not emulated.why_unavailable(), emulated.why_unavailable())
    need("npm", shutil.which("npm"))
    libraries = vm_fixtures.libkrun()
    suite = [*vm_fixtures.core_suite_command("libkrun", "user"), "tests/vm/on_kvm_host.py"]
    script = (
        f"cp {shlex.quote(str(libraries))}/* /usr/local/lib && chmod a+r /usr/local/lib/libkrun* "
        f"&& chmod a+rw /dev/kvm && exec {shlex.join(suite)}"
    )
    env = {
        "NYXBOX_BUILD": build,
        "NYXBOX_PATIENCE": 300,
        "NYX_VM_IMAGE": image,
        "NYX_VM_BOOT_TIMEOUT": "5m",
    }
    visible = [build, image, libraries]
    result = emulated.run(script, kvm=True, timeout=2300, env=env, visible=visible)
    vm_fixtures.assert_all_passed(result.status, result.output)
