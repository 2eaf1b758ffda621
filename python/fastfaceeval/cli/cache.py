"""The cache command."""

from argparse import Namespace

from ..engine.options import Options, option
from ..models.cache import cache_bytes, cache_folder, cache_limits, clear_cache, trim_cache
from .flags import Command, read_flags


class CacheFlags(Options):
    """Shows how much the cache of embeddings holds, or clears it."""

    clear: bool = option("Delete every cached embedding.", default=False)


def run(arguments: Namespace) -> None:
    if read_flags(CacheFlags, arguments).clear:
        print(f"{cache_folder()}: {clear_cache() / 1e6:,.1f} MB deleted")
        return
    trim_cache()
    megabytes, days = cache_limits()
    print(f"{cache_folder()}: {cache_bytes() / 1e6:,.1f} MB, of at most {megabytes:,} MB, kept for {days} days")


COMMAND = Command.of(CacheFlags, "--clear", run)
