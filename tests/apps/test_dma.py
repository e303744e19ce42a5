# SPDX-License-Identifier: MIT
"""The tests in dma.c, with QEMU's edu device handed to VFIO."""

import os
from pathlib import Path

import pytest
from machine import SUITE, c_tests, run

PCI = Path("/sys/bus/pci")
EDU = "PCI_ID=1234:11E8"


@pytest.fixture(scope="module")
def edu():
    (device,) = (path for path in PCI.glob("devices/*") if EDU in (path / "uevent").read_text())
    run("modprobe", "-a", "vfio-pci", "vfio_iommu_type1")
    (device / "driver_override").write_text("vfio-pci")
    (PCI / "drivers_probe").write_text(device.name)
    group = (device / "iommu_group").resolve().name
    return {"EDU_DEVICE": device.name, "EDU_GROUP": f"/dev/vfio/{group}"}


@pytest.mark.parametrize("name", c_tests("dma.c"))
def test_device(edu, name):
    run(SUITE, name, env=os.environ | edu)
