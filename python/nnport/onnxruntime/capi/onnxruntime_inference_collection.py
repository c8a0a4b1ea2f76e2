"""Where ONNX Runtime defines its Python classes."""

from nnport.onnxruntime.memory import OrtDevice
from nnport.onnxruntime.session import InferenceSession
from nnport.onnxruntime.values import IOBinding, OrtValue

Session = InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtDevice", "OrtValue", "Session"]
