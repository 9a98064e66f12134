"""Explains and simulates a job's GPU memory, and adds phases and holders to its trace."""

from ._api import ExplainResult, FitResult, Holders, explain, fit, holders
from ._command import Error
from ._marks import mark

__all__ = ["Error", "ExplainResult", "FitResult", "Holders", "explain", "fit", "holders", "mark"]
