"""Collects a graph's nodes and constants."""

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

OWN = "shoal:"  # starts each inner name, so that none is that of a user's column
ROWS = OWN + "rows"  # the matrix that `Schema.code` would give


class Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(
        self, operator: str, *arguments: object, out: str = "", **attributes: object
    ) -> str:
        """Adds a node. An argument is an earlier result's name, or an array."""
        names = [each if isinstance(each, str) else self._constant(each) for each in arguments]
        out = out or f"{OWN}{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [out], **attributes))
        return out

    def _constant(self, values: object) -> str:
        self.constants.append(
            numpy_helper.from_array(np.asarray(values), f"{OWN}constant_{len(self.constants)}")
        )
        return self.constants[-1].name
