"""The paired comparison of two policies, and its description in words."""

from dataclasses import asdict, dataclass
from typing import Any

from gridcore._utils.formatting import format_count, format_mw
from gridcore._utils.statistics import MIN_DIFFERING_PAIRS
from gridcore.studies.suite_generation import TIE_TOLERANCE_MW


@dataclass(frozen=True)
class PolicyComparison:
    """A paired comparison of two policies over the damaging incidents, from the first policy's side.

    Attributes:
        first: The first policy's name.
        second: The second policy's name.
        wins: The number of incidents on which `first` loses over 0.5 MW less than `second`.
        ties: The number of incidents on which the losses are within 0.5 MW.
        losses: The number of incidents on which `first` loses over 0.5 MW more than `second`.
        saved_mw: The mean loss of `second` minus that of `first` in MW, or None if no incident is compared.
        low_mw: The lower bound of the 95% interval of `saved_mw`, or None with fewer than two incidents.
        high_mw: The upper bound of that interval.
        p_value: The two-sided p-value of a sign-flip permutation test.
        benign_wins: The equivalent of `wins` over the benign incidents.
        benign_losses: The equivalent of `losses` over the benign incidents.
        real: Whether the difference is statistically significant and larger than a tie.
        damaging: The number of damaging incidents in the evaluation, compared or not.
        unranked: Those of the two policies that have a failed run. Only runs that both completed are compared.
    """

    first: str
    second: str
    wins: int
    ties: int
    losses: int
    saved_mw: float | None
    low_mw: float | None
    high_mw: float | None
    p_value: float
    benign_wins: int
    benign_losses: int
    real: bool
    damaging: int
    unranked: tuple[str, ...]

    @property
    def compared_count(self) -> int:
        """The number of damaging incidents compared."""
        return self.wins + self.ties + self.losses

    @property
    def judgement(self) -> str:
        """The verdict as a short phrase: "a real difference", "could be chance" or "a tie"."""
        if self.real:
            return "a real difference"
        return "could be chance" if abs(self.saved_mw or 0) > TIE_TOLERANCE_MW else "a tie"

    @property
    def sentence(self) -> str:
        """The verdict in full, with its scope and any differences on benign incidents."""
        benign_notes = [
            f" On {format_count(count, 'benign incident')}, {name} loses more than {other}."
            for count, name, other in (
                (self.benign_losses, self.first, self.second),
                (self.benign_wins, self.second, self.first),
            )
            if count
        ]
        return self._describe_scope() + self._describe_verdict() + "".join(benign_notes)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields and `sentence` as a dict."""
        return asdict(self) | {"sentence": self.sentence}

    def _describe_scope(self) -> str:
        if not (self.unranked and self.compared_count):
            return ""
        subject = " and ".join(self.unranked) + (" are" if self.unranked[1:] else " is")
        return (
            f"{subject} unranked, so this covers only the runs that both completed, on "
            f"{self.compared_count:,} of {format_count(self.damaging, 'damaging incident')}: "
        )

    def _describe_verdict(self) -> str:
        names, differing_count = f"{self.first} and {self.second}", self.wins + self.losses
        if self.saved_mw is None:
            return f"There is no completed damaging incident on which to compare {names}."
        if not differing_count:
            return f"{names} tie on every {'one of them' if self.unranked else 'damaging incident'}."
        if abs(self.saved_mw) <= TIE_TOLERANCE_MW:
            return f"{names} lose the same on average, to within {TIE_TOLERANCE_MW} MW."
        sign = 1 if self.saved_mw > 0 else -1
        better, worse = (self.first, self.second)[::sign]
        claim = f"{better} loses {format_mw(abs(self.saved_mw), 1)} less than {worse} on average"
        if differing_count < MIN_DIFFERING_PAIRS or self.low_mw is None or self.high_mw is None:
            return (
                f"{claim}, but they differ on only {format_count(differing_count, 'incident')}: too few to "
                "tell whether the difference is real."
            )
        low, high = sorted((sign * self.low_mw, sign * self.high_mw))
        claim += f" (95% interval {low:,.1f} to {format_mw(high, 1)})"
        if self.real:
            return f"{claim}. The difference is real: chance is unlikely to explain it."
        if low > 0:
            return f"{claim}. That could still be chance: it rests on a few large incidents."
        return f"{claim}. That could be chance: other incidents might reverse it."
