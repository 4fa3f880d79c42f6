"""Lists the machine's Vulkan devices.

The driver is asked in a child process, which runs this file: a broken driver then cannot crash ours.
"""

import ctypes
import functools
import json
import subprocess
import sys
from typing import NamedTuple

LOADERS = {"win32": "vulkan-1.dll", "darwin": "libvulkan.1.dylib"}
KINDS = {1: "integrated", 2: "discrete", 3: "virtual"}  # VkPhysicalDeviceType; the rest run on the CPU
PROBE_SECONDS = 20


class VulkanDevice(NamedTuple):
    name: str
    kind: str

    @property
    def is_gpu(self) -> bool:
        return self.kind != "software"


@functools.cache
def vulkan_devices() -> list[VulkanDevice]:
    try:
        child = subprocess.run(
            [sys.executable, "-I", "-S", __file__], capture_output=True, check=True, timeout=PROBE_SECONDS
        )
        return [VulkanDevice(*entry) for entry in json.loads(child.stdout.splitlines()[-1])]
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        return []


def _ask_the_driver() -> list[VulkanDevice]:
    vulkan = ctypes.CDLL(LOADERS.get(sys.platform, "libvulkan.so.1"))
    create_info = (ctypes.c_uint32 * 16)(1)  # a VkInstanceCreateInfo with only its type set
    instance, count = ctypes.c_void_p(), ctypes.c_uint32(64)
    handles = (ctypes.c_void_p * count.value)()
    if vulkan.vkCreateInstance(create_info, None, ctypes.byref(instance)):
        return []
    if vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles):
        return []
    devices = []
    for handle in handles[: count.value]:
        properties = (ctypes.c_uint32 * 1024)()  # VkPhysicalDeviceProperties: the type, then the name
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handle), properties)
        name = bytes(properties)[20:].split(b"\0")[0].decode(errors="replace")
        devices.append(VulkanDevice(name, KINDS.get(properties[4], "software")))
    return devices


if __name__ == "__main__":
    print(json.dumps(_ask_the_driver()))
