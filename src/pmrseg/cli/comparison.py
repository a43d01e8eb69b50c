"""What `pmrseg compare` prints."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pmrseg.measurement.comparison import Comparison


def comparison_as_json(found: Comparison, tolerance: float) -> str:
    """Return every figure, with the means first."""
    names = dict.fromkeys(row.name for row in found.rows)
    sizes = found.reliability()
    details = {
        "unit": found.unit,
        "tolerance": tolerance,
        "images": len({row.case for row in found.rows}),
        "classes": {name: found.means(name) for name in names},
        "sizes": [{"name": name, "unit": unit} | asdict(sizes[name, unit]) for name, unit in sizes],
        "cases": [asdict(row) for row in found.rows],
        "problems": found.problems,
    }
    return json.dumps(found.means() | details, indent=2)


def comparison_as_text(found: Comparison, tolerance: float) -> str:
    """Return the means, and how alike the sizes are."""
    names, unit = list(dict.fromkeys(row.name for row in found.rows)), found.unit
    lines = [f"Means over {len({row.case for row in found.rows})} images:"]
    for name in names if len(names) == 1 else [*names, None]:
        means = found.means(name)
        dice, hd95, surface = ("undefined" if x is None else f"{x:.4f}" for x in means.values())
        lines.append(
            f"  {name or 'All classes'}: Dice {dice}, HD95 {hd95} {unit}, "
            f"surface Dice {surface} at {tolerance:g} {unit}"
        )
    for (name, size_unit), alike in found.reliability().items():
        (low, high), (least, most) = alike.icc_interval, alike.limits
        lines.append(
            f"Size of {name} in {alike.cases} images: "
            f"ICC {alike.icc:.3f} ({low:.3f} to {high:.3f}), "
            f"bias {alike.bias:.4g} {size_unit}, limits of agreement {least:.4g} to {most:.4g}"
        )
    return "\n".join(lines)
