"""Slicer's Python is a launcher, and the interpreter its child."""

import subprocess


def child_of(pid):
    return int(subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=True).stdout)


def has_ended(pid):
    return subprocess.run(["ps", "-o", "state=", "-p", str(pid)], capture_output=True).stdout.strip() in (b"", b"Z")
