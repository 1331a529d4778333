from geo_env.rewriting.editor import Editor, EditorSettings
from geo_env.rewriting.interface import Failure, Rewrite, Rewriter, RewriteRequest
from geo_env.rewriting.page import Page
from geo_env.rewriting.replies import extract_document
from geo_env.rewriting.rewriter import (
    LMRewriter,
    RewriterSettings,
    RewriterSpec,
    open_rewriter,
    rewriter_settings,
)

__all__ = [
    "Editor",
    "EditorSettings",
    "Failure",
    "LMRewriter",
    "Page",
    "Rewrite",
    "RewriteRequest",
    "Rewriter",
    "RewriterSettings",
    "RewriterSpec",
    "extract_document",
    "open_rewriter",
    "rewriter_settings",
]
