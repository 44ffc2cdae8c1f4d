"""The reactance and phase shift of pandapower transformers, in its default T model."""

import cmath
import math
from collections.abc import Iterator

from gridcore.errors import InputError
from gridcore.grid.readers.tables import TableRow

SIDES = ("hv", "mv", "lv")


def compute_reactance_and_shift(row: TableRow, hv_bus_kv: float, lv_bus_kv: float) -> tuple[float, float]:
    """Return the reactance in radians per MW, including the tap ratio, and the phase shift in degrees."""
    if row.get_bool("tap_dependency_table", False) or row.get_bool("tap_dependent_impedance", False):
        raise InputError(f"{row} has a tap characteristic, which is not supported")
    winding_kv = {"hv": row.get_positive_number("vn_hv_kv"), "lv": row.get_positive_number("vn_lv_kv")}
    shift_deg = row.get_number("shift_degree", 0)
    for tap in ("tap", "tap2"):
        if (side := row.get_text(f"{tap}_side")) in winding_kv:
            tap_ratio = _compute_tap_ratio(row, tap)
            if row.get_bool("tap_at_star_point", False):
                tap_ratio, side = 1 / tap_ratio, "lv" if side == "hv" else "hv"
            winding_kv[side] *= abs(tap_ratio)
            shift_deg += math.degrees(cmath.phase(tap_ratio)) * (1 if side == "hv" else -1)
    ratio = (winding_kv["hv"] / hv_bus_kv) / (winding_kv["lv"] / lv_bus_kv)
    return _compute_series_reactance(row) * (winding_kv["lv"] / lv_bus_kv) ** 2 * ratio, shift_deg


def split_three_winding_transformer(row: TableRow, star_bus: int) -> Iterator[TableRow]:
    """Yield the star equivalent of `row`: three two-winding transformers that meet at `star_bus`."""
    ratings_mva = [row.get_positive_number(f"sn_{side}_mva") for side in SIDES]
    # Each impedance is specified between its side and the next, on the smaller MVA rating of the two.
    pair_impedances = [
        _compute_impedance_pct(row, f"vk_{side}_percent", f"vkr_{side}_percent")
        / min(ratings_mva[index], ratings_mva[(index + 1) % 3])
        for index, side in enumerate(SIDES)
    ]
    for index, side in enumerate(SIDES):
        winding_impedance = (sum(pair_impedances) / 2 - pair_impedances[(index + 1) % 3]) * ratings_mva[index]
        outer, inner = ("hv", "lv") if side == "hv" else ("lv", "hv")
        cells = {f"{outer}_bus": row.get_id(f"{side}_bus"), f"{inner}_bus": star_bus}
        if side != (row.get_text("loss_side") or "hv"):
            cells |= {"pfe_kw": 0, "i0_percent": 0}
        yield row.replace_cells(
            **cells,
            sn_mva=ratings_mva[index],
            vn_lv_kv=row.get_positive_number(f"vn_{side}_kv"),
            vk_percent=math.copysign(abs(winding_impedance), winding_impedance.imag),
            vkr_percent=winding_impedance.real,
            shift_degree=row.get_number(f"shift_{side}_degree", 0),
            tap_side=outer if row.get_text("tap_side") == side else None,
        )


def _compute_impedance_pct(row: TableRow, magnitude_column: str, real_column: str) -> complex:
    z, r = row.get_number(magnitude_column), row.get_number(real_column)
    if abs(r) > abs(z):
        raise row.make_cell_error(real_column, f"at most its {magnitude_column}")
    return complex(r, math.copysign(math.sqrt(z * z - r * r), z))


def _compute_tap_ratio(row: TableRow, tap: str) -> complex:
    """Return the complex factor by which the tap changer `tap` multiplies its winding's voltage."""
    if f"{tap}_pos" not in row or f"{tap}_neutral" not in row:
        return 1
    steps = row.get_number(f"{tap}_pos") - row.get_number(f"{tap}_neutral")
    voltage_change = steps * row.get_number(f"{tap}_step_percent", 0) / 100
    step_rad = math.radians(row.get_number(f"{tap}_step_degree", 0))
    kind = row.get_text(f"{tap}_changer_type")
    if f"{tap}_phase_shifter" in row:  # The column name in pandapower 2.
        kind = "Ideal" if row.get_bool(f"{tap}_phase_shifter") else "Ratio"
    if kind == "Ideal":
        return cmath.rect(1, steps * step_rad if step_rad else 2 * math.asin(voltage_change / 2))
    return 1 + cmath.rect(voltage_change, step_rad) if kind in ("Ratio", "Symmetrical") else 1


def _compute_series_reactance(row: TableRow) -> float:
    rated_mva = row.get_positive_number("sn_mva")
    z = _compute_impedance_pct(row, "vk_percent", "vkr_percent") / 100 / rated_mva
    hv_leg = complex(
        z.real * row.get_number("leakage_resistance_ratio_hv", 0.5),
        z.imag * row.get_number("leakage_reactance_ratio_hv", 0.5),
    )
    iron_mw = row.get_number("pfe_kw", 0) / 1000
    no_load_mva = row.get_number("i0_percent", 0) / 100 * rated_mva
    magnetising = complex(iron_mw, -math.sqrt(max(no_load_mva**2 - iron_mw**2, 0)))
    series = z.imag + (hv_leg * (z - hv_leg) * magnetising).imag
    return series / row.get_positive_number("parallel", 1)
