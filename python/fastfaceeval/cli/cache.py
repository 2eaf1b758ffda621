"""fastfaceeval cache --clear"""

from argparse import ArgumentParser, Namespace

from ..models.cache import cache_files, cache_folder, clear_cache


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="delete every cached embedding")


def run(arguments: Namespace) -> None:
    size = clear_cache() if arguments.clear else sum(path.stat().st_size for path in cache_files())
    print(f"{cache_folder()}: {size / 1e6:,.1f} MB{' deleted' * arguments.clear}")
