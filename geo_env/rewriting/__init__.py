from geo_env.rewriting.interface import Failure, Rewrite, Rewriter, RewriteRequest
from geo_env.rewriting.replies import extract_document
from geo_env.rewriting.rewriter import (
    LMRewriter,
    RewriterSettings,
    RewriterSpec,
    open_rewriter,
    rewriter_settings,
)

__all__ = [
    "Failure",
    "LMRewriter",
    "Rewrite",
    "RewriteRequest",
    "Rewriter",
    "RewriterSettings",
    "RewriterSpec",
    "extract_document",
    "open_rewriter",
    "rewriter_settings",
]
