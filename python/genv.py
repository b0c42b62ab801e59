"""Genv's Python names, served by gpuyard.

One module rather than a folder, so that pip overwrites no file of an installed Genv. Python prefers that one's folder.
"""

from importlib import import_module

import gpuyard.genv

__path__ = list(gpuyard.genv.__path__)

sdk = import_module("genv.sdk")
Env = sdk.Env
Process = sdk.Process
