"""An ONNX graph of standard operators."""

try:
    import onnx  # noqa: F401
except ImportError:
    raise ImportError("ONNX needs its package: pip install 'shoal[onnx]'") from None
