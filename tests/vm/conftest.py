"""The image and the VMMs that the booting tests share. Unless real Firecracker is here, none of
them opens this machine's /dev/kvm."""

import os
import shutil

import pytest
import vm_fixtures

from support import need


@pytest.fixture(scope="session")
def image(programs, public_folder):
    need("microvm-runners", (programs / "nyxbox-qemu-runner").exists())
    need("qemu", shutil.which("qemu-system-x86_64"))
    need("apt", shutil.which("apt-get"))
    built = vm_fixtures.default_image(programs / "nyxbox")
    return vm_fixtures.publish(built, public_folder / "image")


@pytest.fixture(scope="session")
def qemu_env(image):
    return {"NYX_VM_IMAGE": str(image), "NYX_VM_NO_KVM": "1"}


@pytest.fixture(scope="session")
def firecracker_env(qemu_env, public_folder):
    if shutil.which("firecracker") and os.access("/dev/kvm", os.R_OK | os.W_OK):
        return {**qemu_env, "NYX_VM_NO_KVM": ""}
    folder = vm_fixtures.install_stand_in(public_folder / "stand-in")
    return {**qemu_env, "PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.fixture
def qemu(nyxbox, qemu_env):
    """The `nyxbox` runner, pinned to an emulating QEMU."""
    nyxbox.env.update(qemu_env)
    nyxbox.flags = ["--backend", "qemu", "--no-fallback"]
    return nyxbox
