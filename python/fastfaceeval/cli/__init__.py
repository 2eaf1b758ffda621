"""The fastfaceeval command."""

import os
import sys
from collections.abc import Callable, Sequence

from ..errors import DeclarationError, DeviceError, InputError, RequirementFailed, naming_flags, printable
from ..opened import noting_inputs
from .commands import parse


def main(argv: Sequence[str] | None = None, once_loaded: Callable[[], None] = lambda: None) -> int:
    """Returns the exit status. `once_loaded` is called between loading the command and running it."""
    try:
        with naming_flags(), noting_inputs():
            run = parse(sys.argv[1:] if argv is None else argv)
            once_loaded()
            run()
        sys.stdout.flush()
    except RequirementFailed as failure:
        print("\n".join(f"fastfaceeval: {printable(line)}" for line in failure.args), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("fastfaceeval: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again at exit
        return 141
    except (InputError, DeviceError, OSError, MemoryError) as error:
        cause = f"out of memory: {error}" if type(error) is MemoryError else str(error)
        print(f"fastfaceeval: error: {printable(cause)}", file=sys.stderr)
        return 2
    except DeclarationError as error:
        print(f"fastfaceeval: a protocol is at fault: {printable(str(error))}", file=sys.stderr)
        return 3
    except Exception:  # Python's own status for this would be that of a failed gate
        import traceback

        traceback.print_exc()
        print("fastfaceeval: this is a fault in fastfaceeval or in code that it ran", file=sys.stderr)
        return 3
    return 0
