"""Runs one function of a script inside desktop Slicer, prints PASSED if nothing went wrong, and quits."""

import sys
import traceback
from pathlib import Path

import qt
import slicer
from hand import screenshot, spin


def main(functions):
    name, case, folder = sys.argv[1:]
    qt.QTimer.singleShot(0, lambda: _play(functions[name], Path(case), Path(folder)))


def _play(function, case, folder):
    """Other modules may complain at start-up. Nothing may later."""
    try:
        spin(0.3)
        assert "NUIBS" not in str(_complaints()), _complaints()
        slicer.app.errorLogModel().clear()
        function(case, folder)
        spin(0.3)
        assert not _complaints(), _complaints()
    except Exception:
        traceback.print_exc()
        screenshot(folder / "failure.png")
    else:
        print("PASSED")
    finally:
        slicer.util.exit()


def _complaints():
    log, level_column = slicer.app.errorLogModel(), 2
    levels = [log.data(log.index(row, level_column)) for row in range(log.rowCount())]
    return [log.logEntryDescription(row) for row, level in enumerate(levels) if level not in ("Debug", "Info")]
