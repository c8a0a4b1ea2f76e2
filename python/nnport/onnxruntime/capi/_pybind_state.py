"""Another name for the extension."""

from nnport.onnxruntime.capi.onnxruntime_pybind11_state import *  # noqa: F403
