"""Reading JSON Schemas one step at a time, since in some APIs every schema reaches every other."""

from toolcrib.model.components import Resolve
from toolcrib.tools.schema.merging import merged
from toolcrib.tools.schema.node import Direction, Node, Variant, node_of

__all__ = ["Direction", "Node", "Resolve", "Variant", "merged", "node_of"]
