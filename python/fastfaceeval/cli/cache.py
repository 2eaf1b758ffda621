"""fastfaceeval cache --clear"""

from argparse import ArgumentParser, Namespace

from ..models.cache import cache_bytes, cache_folder, cache_limits, clear_cache, trim_cache


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="delete every cached embedding")


def run(arguments: Namespace) -> None:
    if arguments.clear:
        print(f"{cache_folder()}: {clear_cache() / 1e6:,.1f} MB deleted")
        return
    trim_cache()
    megabytes, days = cache_limits()
    print(f"{cache_folder()}: {cache_bytes() / 1e6:,.1f} MB, of at most {megabytes:,} MB, kept for {days} days")
