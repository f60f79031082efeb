"""Example values: the description's own where they are valid, else seeded ones that fit the schema."""

from toolcrib.tools.example.calls import example_for
from toolcrib.tools.example.maker import example_value

__all__ = ["example_for", "example_value"]
