"""N-k contingency screening: simulating the cascade of every contingency of k lines, or of a sample of them."""

from gridcore.studies.contingency.estimate import ScreeningTooLongError
from gridcore.studies.contingency.request import ScreeningRequest
from gridcore.studies.contingency.result import Screening
from gridcore.studies.contingency.runner import screen
from gridcore.studies.contingency.statistics import ContingencyResult

__all__ = ["ContingencyResult", "Screening", "ScreeningRequest", "ScreeningTooLongError", "screen"]
