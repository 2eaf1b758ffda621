"""The number formats in which a network may compute."""

from ..errors import InputError, check_choice, spell

DTYPES = ("float32", "tf32", "float16")
CARD_DEFAULT = "tf32"  # as in onnxruntime and in torch's convolutions, and so in the scripts behind published figures


def check_dtype(dtype: str | None) -> None:
    check_choice("dtype", dtype or DTYPES[0], DTYPES)


def precision_for(name: str, wanted: str | None, stored: str, device: str) -> str:
    """Returns the format to compute in. `stored` is that of the weights, and only float32 leaves a choice."""
    is_on_card = device.startswith("cuda")
    if wanted in (None, stored):
        return CARD_DEFAULT if wanted is None and stored == "float32" and is_on_card else stored
    if stored != "float32":
        raise InputError(f"{name}: its weights are {stored}, so it cannot have {spell('dtype', wanted)}")
    if not is_on_card:
        raise InputError(f"{name}: {spell('dtype', wanted)} is for a GPU, and it runs on {device}")
    return str(wanted)


def detector_dtype(dtype: str | None) -> str | None:
    """Returns the format for the detector of a recogniser. Float16 cannot hold a large photo's coordinates."""
    return "float32" if dtype == "float32" else None
