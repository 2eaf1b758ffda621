"""dlib's recogniser, with its own detection and alignment, through the face_recognition package.

fastfaceeval pairs pairs.txt --images lfw --model dlib_model.py:build --takes-photos --metric euclidean
"""

import math
from collections.abc import Callable
from typing import Any

import face_recognition


def build(upsample: int = 1) -> Callable[[Any], Any]:
    def embed(photo: Any) -> Any:
        """Takes height x width x 3 bytes of RGB. Returns the vector of the most central face, or None."""
        height, width, _ = photo.shape

        def off_centre(box: tuple[int, int, int, int]) -> float:
            top, right, bottom, left = box
            return math.hypot(left + right - width, top + bottom - height)

        boxes = face_recognition.face_locations(photo, upsample)
        return face_recognition.face_encodings(photo, [min(boxes, key=off_centre)])[0] if boxes else None

    return embed
