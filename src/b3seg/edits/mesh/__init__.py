"""A closed triangle mesh of an object: carve a solid, wrap it, colour it, and simplify it."""

from b3seg.edits.mesh.build import check_faces, mesh
from b3seg.edits.mesh.model import Mesh

__all__ = ["Mesh", "check_faces", "mesh"]
