"""What GGUI does not tell on Linux: whether the display answers, and when the mouse's wheel turns."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_long, c_uint, c_ulong, c_void_p

WHEEL = {4: 1, 5: -1}
"""X11 counts a notch up or down as the press of a button."""

BUTTON_PRESS, BUTTON_PRESS_MASK, ANY_MODIFIER, ASYNCHRONOUS, CARDINAL = 4, 1 << 2, 1 << 15, 1, 6


class _Event(ctypes.Structure):
    """An XButtonEvent, with room for the largest XEvent."""

    _fields_ = (
        ("kind", c_int),
        ("serial", c_ulong),
        ("was_sent", c_int),
        ("display", c_void_p),
        ("windows_and_time", c_ulong * 4),
        ("positions_and_modifiers", c_int * 5),
        ("button", c_uint),
        ("room", c_long * 24),
    )


@functools.cache
def _xlib() -> ctypes.CDLL:
    xlib = ctypes.CDLL("libX11.so.6")  # Taichi has loaded it
    xlib.XOpenDisplay.restype = xlib.XSetErrorHandler.restype = c_void_p
    xlib.XDefaultRootWindow.restype = xlib.XInternAtom.restype = c_ulong
    return xlib


def _connect() -> c_void_p:
    return c_void_p(_xlib().XOpenDisplay(None))


def display_answers() -> bool:
    if display := _connect():
        _xlib().XCloseDisplay(display)
    return bool(display)


class Wheel:
    """Takes the wheel from this process's window, through a connection of its own."""

    def __init__(self) -> None:
        self._display, self._is_taken = _connect(), False
        with _errors_ignored(self._display):  # other programs' windows may close during the search
            self._window = _own_window(self._display)

    def notches(self) -> int:
        """Upwards, since the last call."""
        xlib, event, total = _xlib(), _Event(), 0
        while xlib.XPending(self._display):
            xlib.XNextEvent(self._display, byref(event))
            total += WHEEL.get(event.button, 0) if event.kind == BUTTON_PRESS else 0
        return total

    def take(self, is_wanted: bool) -> None:
        """While it is not taken, it scrolls the panel."""
        if not self._window or is_wanted == self._is_taken:
            return
        self._is_taken = is_wanted
        with _errors_ignored(self._display):
            for button in WHEEL:
                which = self._display, button, ANY_MODIFIER, self._window
                if is_wanted:
                    modes, none = (ASYNCHRONOUS, ASYNCHRONOUS), c_ulong(0)
                    _xlib().XGrabButton(*which, False, BUTTON_PRESS_MASK, *modes, none, none)
                else:
                    _xlib().XUngrabButton(*which)

    def close(self) -> None:
        _xlib().XCloseDisplay(self._display)


@contextlib.contextmanager
def _errors_ignored(display: c_void_p) -> Iterator[None]:
    """Xlib's own handler ends the process."""
    ignore = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)(lambda display, error: 0)
    usual = c_void_p(_xlib().XSetErrorHandler(ignore))
    try:
        yield
    finally:
        _xlib().XSync(display, False)
        _xlib().XSetErrorHandler(usual)


def _own_window(display: c_void_p) -> c_ulong | None:
    """The topmost that names this process. A window manager may have wrapped it in frames."""
    waiting = [c_ulong(_xlib().XDefaultRootWindow(display))]
    while waiting:
        if _process_of(display, window := waiting.pop()) == os.getpid():
            return window
        waiting += _children(display, window)
    return None


def _children(display: c_void_p, window: c_ulong) -> list[c_ulong]:
    unused, children, count = byref(c_ulong()), POINTER(c_ulong)(), c_uint()
    _xlib().XQueryTree(display, window, unused, unused, byref(children), byref(count))
    found = [c_ulong(children[index]) for index in range(count.value)]
    _xlib().XFree(children)
    return found


def _process_of(display: c_void_p, window: c_ulong) -> int | None:
    xlib, unused, count, values = _xlib(), byref(c_ulong()), c_ulong(), POINTER(c_ulong)()
    name = c_ulong(xlib.XInternAtom(display, c_char_p(b"_NET_WM_PID"), False))
    first_value = c_long(0), c_long(1), False, c_ulong(CARDINAL)
    xlib.XGetWindowProperty(
        display, window, name, *first_value, unused, unused, byref(count), unused, byref(values)
    )
    process = values[0] if count.value else None
    xlib.XFree(values)
    return process
