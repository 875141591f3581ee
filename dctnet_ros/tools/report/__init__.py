"""One self-contained HTML page, and one JSON file, for every command that reports."""

from dctnet_ros.tools.report.page import (
    Gallery,
    Picture,
    Report,
    Section,
    Table,
    write_json,
)

__all__ = ["Gallery", "Picture", "Report", "Section", "Table", "write_json"]
