"""Reading ahead gives the bytes that plain reads give, in few calls and with little waste."""

import numpy as np
import pytest

from fastfaceeval.io.stores.spans import reading_ahead

CONTENT = np.random.default_rng(0).bytes(3 << 20)


def calls_for(requests):
    calls = []

    def read(size, offset):
        calls.append((size, offset))
        return CONTENT[offset : offset + size]

    buffered = reading_ahead(read)
    for size, offset in requests:
        assert buffered(size, offset) == CONTENT[offset : offset + size]
    return calls


def forward_requests(seed):
    """They run past the end, with sizes and gaps of every order."""
    rng = np.random.default_rng(seed)
    offset = 0
    while offset < len(CONTENT) + 1000:
        size, gap = (2 ** rng.uniform(-1, [19, 15])).astype(int).tolist()
        yield size, offset
        offset += size + gap


@pytest.mark.parametrize("seed", range(5))
def test_it_never_goes_back_unasked(seed):
    """That would start a compressed file again."""
    reached = 0
    for size, offset in calls_for(forward_requests(seed)):
        assert offset >= reached
        reached = min(offset + size, len(CONTENT))


@pytest.mark.parametrize("seed", range(5))
def test_any_order(seed):
    requests = list(forward_requests(seed))
    order = np.argsort(np.arange(len(requests)) + np.random.default_rng(seed).normal(0, 2, len(requests)))
    assert len(calls_for(requests[at] for at in order)) <= len(requests)


def test_crops_take_few_calls():
    assert len(calls_for((3000, offset) for offset in range(0, len(CONTENT), 4096))) < 25


def test_the_headers_between_large_photos_are_read_alone():
    requests = [(512, offset + part) for offset in range(0, len(CONTENT), 100_000) for part in (0, 512, 1024)]
    assert sum(size for size, _ in calls_for(requests)) < len(CONTENT) / 25
