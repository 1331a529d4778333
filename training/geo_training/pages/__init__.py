"""`geo audit` and `geo optimize`: a real page, and no invented fact."""

from geo_training.pages.auditing import audit, audit_folder
from geo_training.pages.command import optimize, optimize_folder
from geo_training.pages.findings import Audit
from geo_training.pages.result import PageResult
from geo_training.pages.terminal import print_audits, print_result

__all__ = [
    "Audit",
    "PageResult",
    "audit",
    "audit_folder",
    "optimize",
    "optimize_folder",
    "print_audits",
    "print_result",
]
