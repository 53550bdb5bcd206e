"""The sections' figures. Each is one small panel, so that a page can stack them on a phone."""

import importlib
import logging

# Its first import on a machine would tell the user about its font cache.
_log = logging.getLogger("matplotlib")
_level = _log.level
_log.setLevel(logging.ERROR)
importlib.import_module("matplotlib.font_manager")
_log.setLevel(_level)
