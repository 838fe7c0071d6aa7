"""A user's hand in desktop Slicer. It moves the X server's own pointer and keys, through xdotool."""

import subprocess
import time
from itertools import chain

import numpy as np
import qt
import slicer

STILL_TURNS = 8


def spin(seconds=0.05):
    loop = qt.QEventLoop()
    qt.QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec_()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        spin(0.02)


def send(*words):
    subprocess.run(["xdotool", *map(str, words)], check=True, env=slicer.util.startupEnvironment())
    spin()


def click(widget):
    """Once it holds still. Nested layouts settle over several turns of the event loop, which a busy machine delays."""
    wait_until(lambda: widget.visible and widget.enabled)
    panel = slicer.util.findChild(slicer.util.mainWindow(), "ModulePanel").findChild(qt.QScrollArea)
    spots = []
    while len(spots) < STILL_TURNS or len(set(spots[-STILL_TURNS:])) > 1:
        panel.ensureWidgetVisible(widget)
        spin(0.02)
        spot = widget.mapToGlobal(qt.QPoint(10, widget.height // 2))
        spots.append((spot.x(), spot.y()))
    send("mousemove", *spots[-1], "click", 1)


def drag(pixels, unheard=False):
    """If it is `unheard`, Slicer is busy throughout, and finds all the events in its queue."""
    hover = [("mousemove", *pixels[0] - 1), ("mousemove", *pixels[0])]  # a handle wakes once the pointer moves on it
    steps = [*hover, ("mousedown", 1), *(("mousemove", *pixel) for pixel in pixels[1:]), ("mouseup", 1)]
    for words in [chain(*steps)] if unheard else steps:
        send(*words)


def answer(yes, ask):
    """Returns the question that `ask` brings up."""
    asked, timer = [], qt.QTimer()

    def reply():
        if box := slicer.app.activeModalWidget():
            asked.append(box.text)
            box.button(qt.QMessageBox.Yes if yes else qt.QMessageBox.No).click()

    timer.connect("timeout()", reply)
    timer.start(300)
    ask()
    wait_until(lambda: asked)
    timer.stop()
    spin()
    return asked[0]


def screenshot(path):
    spin(0.3)
    slicer.util.mainWindow().grab().save(str(path))


def slice_widget(name):
    return slicer.app.layoutManager().sliceWidget(name)


def in_slice(name, points):
    """The screen's pixels at which a slice view shows world points."""
    xy_to_ras = slicer.util.arrayFromVTKMatrix(slice_widget(name).mrmlSliceNode().GetXYToRAS())
    xy = np.linalg.solve(xy_to_ras, np.c_[points, np.ones(len(points))].T)[:2].T
    return _on_screen(slice_widget(name).sliceView(), xy)


def in_3d(points):
    view = slicer.app.layoutManager().threeDWidget(0).threeDView()
    renderer, xy = view.renderWindow().GetRenderers().GetFirstRenderer(), []
    for point in points:
        renderer.SetWorldPoint(*point, 1)
        renderer.WorldToDisplay()
        xy.append(renderer.GetDisplayPoint()[:2])
    return _on_screen(view, xy)


def _on_screen(view, xy):
    corner = view.mapToGlobal(qt.QPoint(0, view.height - 1))
    return np.rint(np.divide(xy, view.devicePixelRatio()) * [1, -1] + [corner.x(), corner.y()]).astype(int)
