from collections.abc import Callable, Sequence
from typing import Any

from ._backend import Backend
from .arrays import NumpyArray, Vectors
from .context import Context
from .io.table import Table

_backend: Backend
pair_scores = _backend.pair_scores
pool_templates = _backend.pool_templates
prepare_columns = _backend.prepare_columns
top_k = _backend.top_k
pairs_in_range = _backend.pairs_in_range
best_pairs = _backend.best_pairs
count_scores = _backend.count_scores
rank_mates = _backend.rank_mates
box_iou = _backend.box_iou
best_boxes = _backend.best_boxes

def split_scores(context: Context, scores: NumpyArray, labels: NumpyArray, out: NumpyArray, /) -> int: ...
def find_cells(context: Context, scores: NumpyArray, grid: tuple[float, float, int], out: NumpyArray, /) -> None: ...
def sift_scores(
    context: Context,
    scores: NumpyArray,
    grid: tuple[float, float, int],
    wanted: NumpyArray,
    counts: NumpyArray | None,
    picked: NumpyArray,
    /,
) -> int: ...
def doubled_wins(context: Context, genuine: NumpyArray, impostor: NumpyArray, /) -> int: ...
def parse_table(
    context: Context, table: Table, descriptor: int, size: int, /
) -> tuple[list[NumpyArray], list[dict[int, bytes]]]: ...
def find_rows(
    context: Context, table: Table, descriptor: int, size: int, rows: NumpyArray, /
) -> list[tuple[int, bytes]]: ...
def json_records(
    text: bytes, member: str, widths: list[tuple[str, int]], keys: list[str], expected: str, /
) -> tuple[list[NumpyArray], list[tuple[bytes, NumpyArray]], int, int]: ...
def small_iou(a: object, b: object, plus_one: bool, /) -> NumpyArray | None: ...
def read_box_files(
    context: Context,
    paths: list[bytes],
    class_first: bool,
    scored: bool,
    score_last: bool,
    as_utf8: Callable[[bytes], bytes],
    /,
) -> tuple[NumpyArray, NumpyArray, NumpyArray, NumpyArray, list[bytes | None], NumpyArray]: ...
def coco_outcomes(
    context: Context, detections: Any, faces: Any, kinds: NumpyArray, levels: NumpyArray, ranges: NumpyArray, /
) -> NumpyArray: ...
def region_gains(
    context: Context, detections: Any, faces: Any, sizes: NumpyArray, /
) -> tuple[NumpyArray, NumpyArray]: ...
def claim_faces(
    context: Context,
    offsets: NumpyArray,
    face_offsets: NumpyArray,
    best: NumpyArray,
    overlaps: NumpyArray,
    scores: NumpyArray,
    least_overlap: float,
    /,
) -> tuple[NumpyArray, NumpyArray]: ...
def bin_scores(
    context: Context,
    scores: NumpyArray,
    faces: NumpyArray,
    subsets: NumpyArray,
    low: float,
    high: float,
    matlab: bool,
    /,
) -> tuple[NumpyArray, NumpyArray]: ...
def tabulate(
    context: Context, genuine: NumpyArray, impostor: NumpyArray, corners_only: bool, out: list[NumpyArray], /
) -> int: ...
def keep_corners(context: Context, rows: list[NumpyArray], /) -> int: ...
def find_ids(context: Context, ids: NumpyArray, wanted: NumpyArray, out: NumpyArray, /) -> None: ...
def read_records(context: Context, paths: list[bytes], header: bytes, out: NumpyArray, /) -> None: ...
def hash_text(text: bytes, /) -> int: ...
def parse_label(text: bytes, /) -> int | None: ...
def hash_names(names: list[bytes], /) -> NumpyArray: ...
def group_rows(context: Context, ids: NumpyArray, /) -> tuple[NumpyArray, NumpyArray, NumpyArray]: ...
def prepare_inputs(
    pictures: Sequence[NumpyArray],
    affines: Sequence[Sequence[float]],
    bgr: bool,
    channels_last: bool,
    mean: Sequence[float],
    std: Sequence[float],
    inputs: NumpyArray,
    /,
) -> None: ...
def warp_picture(pixels: NumpyArray, affine: Sequence[float], warped: NumpyArray, /) -> None: ...
def resize_linear(pixels: NumpyArray, width: int, height: int, /) -> NumpyArray: ...
def read_small_files(paths: list[str], most_bytes: int, /) -> list[bytes | None]: ...
def tar_header(block: bytes, /) -> tuple[bytes, bytes, int] | None: ...
def plain_jpeg_size(content: bytes, /) -> tuple[int, int] | None: ...
def borrow_pixels(exported: object, height: int, width: int, /) -> NumpyArray: ...
def resampled_sums(
    context: Context,
    first: NumpyArray,
    second: NumpyArray,
    bins: NumpyArray,
    amounts: NumpyArray,
    interaction: bool,
    first_draw: int,
    out: NumpyArray,
    /,
) -> None: ...
def fused_distances(
    context: Context, views: list[Vectors], fusion: str, rows: NumpyArray, distances: NumpyArray, lengths: NumpyArray, /
) -> None: ...
def euclidean_scores(
    context: Context, vectors: Vectors, left: NumpyArray, right: NumpyArray, out: NumpyArray, /
) -> None: ...
def row_remainders(context: Context, vectors: Vectors, out: NumpyArray, /) -> None: ...
def joined_checksum(context: Context, start: int, remainders: NumpyArray, row_bytes: int, /) -> int: ...
def suppress_overlaps(boxes: NumpyArray, most_overlap: float, plus_one: bool, /) -> NumpyArray: ...
def instruction_set() -> str: ...
def instruction_sets() -> list[str]: ...
def use_instruction_set(name: str, /) -> None: ...
