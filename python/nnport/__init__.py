"""Runs models through nnport, the Android Neural Networks API for Linux.

model = nnport.load("mobilenet.tflite")
scores = model(picture)
"""

from nnport.errors import NnportError
from nnport.model import Model, load
from nnport.native import devices, isa, preload, version
from nnport.spec import Spec

__all__ = ["Model", "NnportError", "Spec", "devices", "isa", "load", "preload", "version"]
