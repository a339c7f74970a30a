"""SOG: a meta.json and lossless WebP images, in a folder or a zip."""
