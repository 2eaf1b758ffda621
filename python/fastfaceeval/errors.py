"""The exceptions that the library raises on purpose."""


class InputError(ValueError):
    """A file, array or option cannot give a right answer. The message names the cause."""


class DeviceError(RuntimeError):
    """The GPU cannot be used. The message gives CUDA's own reason."""


class DeviceMemoryError(DeviceError, MemoryError):
    """The GPU is out of memory. It stays usable for smaller work."""
