"""The parts of `remove`. Lengths are in radii of the object, so that nothing depends on a scene's scale."""
