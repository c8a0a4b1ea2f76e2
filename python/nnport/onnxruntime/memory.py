"""Descriptions of devices and allocators. There is only the CPU, and nnport plans its own memory."""

import enum
from dataclasses import dataclass


def expect_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise RuntimeError(f"expected memory on the cpu, found {device_type!r}")


class OrtDevice:
    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        expect_cpu(ort_device_name)
        return OrtDevice()

    def device_id(self) -> int:
        return 0

    device_type = device_vendor_id = device_mem_type = device_id


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


class OrtArenaCfg:
    """Takes a dictionary of settings, or four numbers. None has an effect."""

    def __init__(self, *settings: object) -> None:
        pass


def create_and_register_allocator(mem_info: OrtMemoryInfo, arena_config: OrtArenaCfg | None) -> None:
    expect_cpu(mem_info.name.lower())
