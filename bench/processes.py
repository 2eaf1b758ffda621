import re
import subprocess
import sys


def output(*command):
    return subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True, check=True).stdout


def peak_megabytes(*arguments):
    """Of a fastfaceeval command."""
    script = (
        "import sys, fastfaceeval.cli as c; assert not c.main(sys.argv[1:]); print(open('/proc/self/status').read())"
    )
    device = [] if arguments[0] == "merge" else ["--device", "cpu"]
    status = output("-c", script, *arguments, *device, "--quiet")
    return round(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6)
