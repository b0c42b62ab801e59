"""Stands for a large library, whose import takes MODEL_ZOO_SECONDS: it compiles modules, and looks for their files."""

import argparse
import inspect
import os
import time

from pacing import wall_time

_source = inspect.getsource(argparse)
for _ in wall_time(float(os.environ["MODEL_ZOO_SECONDS"])):
    compile(_source, "<model>", "exec")
    time.sleep(float(os.environ.get("MODEL_ZOO_LOOKUP_SECONDS", "0")))
