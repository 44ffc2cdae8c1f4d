"""Policy evaluation: running every incident of a suite under every policy, and scoring and comparing the policies."""

from gridcore.studies.evaluation.runner import evaluate
from gridcore.studies.evaluation.storage import Evaluation, load_evaluation

__all__ = ["Evaluation", "evaluate", "load_evaluation"]
