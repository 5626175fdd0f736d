"""The HTML report: what it says of runs, its figures, and the page."""

__lazy_modules__ = ["jaxevo.reporting.page"]

from jaxevo.reporting.page import write_report

__all__ = ["write_report"]
