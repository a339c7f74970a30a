"""`b3seg edit`: a server that owns the work, for a page that only draws it and passes on commands."""
