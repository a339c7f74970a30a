"""What a selection is turned into: files, pictures and a page."""

from b3seg.report.names import file_stems
from b3seg.report.result import Result, check_result, exportable, write_not_found, write_result

__all__ = ["Result", "check_result", "exportable", "file_stems", "write_not_found", "write_result"]
