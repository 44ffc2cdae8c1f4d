"""The briefing: a self-contained HTML report of runs, which needs no server and no network."""

from gridcore.report.briefing.page import briefing
from gridcore.report.briefing.sections import BriefingSection

__all__ = ["BriefingSection", "briefing"]
