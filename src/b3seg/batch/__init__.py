"""Many scenes and prompts in one resumable run, in this process or on Ray.

Rows (`table`, `sources`) become jobs (`plan`). A `worker` writes each into a draft, the `store` moves that
into place, and `summary` lists them all. `run` ties these together; `actors` and `cluster` know Ray.
"""
