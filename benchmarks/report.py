"""Format measurements as progress lines and Markdown tables."""

from statistics import geometric_mean

from tabulate import tabulate

# Each column's heading, number format and value.
COLUMNS = (
    ("Case", "", lambda item: item.case.name),
    ("Ratio", ".2f", lambda item: item.ratio),
    ("Target", ".2g", lambda item: item.case.target),
    ("Fastest peer", "", lambda item: item.fastest_peer and item.fastest_peer.name),
    ("logitstat, ms", ",.2f", lambda item: item.subject.seconds and 1000 * item.subject.seconds),
    ("Runs", "", lambda item: item.subject.run_count),
    ("Peak MB", ",.0f", lambda item: item.peak_bytes and item.peak_bytes / 1e6),
    ("Peak / data", ".2f", lambda item: item.memory_ratio),
    ("Time / X'X", ".1f", lambda item: item.gram_seconds and item.subject.seconds / item.gram_seconds),
    ("Difference", ".0e", lambda item: item.fastest_peer and item.fastest_peer.difference),
)


def format_side(side):
    if side.error_message:
        return f"{side.name} failed ({' '.join(side.error_message.split()):.120})"
    if side.timeout_seconds:
        return f"{side.name} exceeded the warm-up timeout of {side.timeout_seconds:.1f} s"
    text = f"{side.name} {1000 * (side.seconds or side.warm_up_seconds):,.2f} ms"
    if not side.seconds:
        text += " in the warm-up"
    if side.difference is not None:
        text += f" ({'DIFFERS by' if side.has_different_answer else 'difference'} {side.difference:.0e})"
    return text


def format_progress(measurement):
    ratio = f"{measurement.ratio:.2f}x" if measurement.ratio else "no ratio"
    sides = "; ".join(format_side(side) for side in (measurement.subject, *measurement.peers))
    return f"{measurement.case.name}: {ratio}\n    {sides}"


def format_group(name, measurements):
    """Return a table with the lowest ratio first, followed by the geometric mean and the minimum."""
    ordered = sorted(measurements, key=lambda item: (item.ratio or 0) / min(item.case.target or 1, 1))
    headings, number_formats, getters = zip(*COLUMNS, strict=True)
    rows = [[get_value(item) for get_value in getters] for item in ordered]
    text = f"## {name}\n\n{tabulate(rows, headings, 'pipe', floatfmt=number_formats)}\n"
    if ratios := [item.ratio for item in measurements if item.ratio]:
        text += f"\nGeometric mean {geometric_mean(ratios):.2f}, minimum {min(ratios):.2f}"
        text += f" ({len(ratios)} of {len(measurements)} cases).\n"
    return text


def is_unverified(measurement):
    """Return whether logitstat failed, or its answer differs from that of every peer that completed."""
    peer = measurement.fastest_peer
    return bool(measurement.subject.error_message or (peer and peer.has_different_answer))


def format_exceptions(measurements):
    """List the missed targets, the failures and the answers that differ."""
    sections = {
        "Below the target ratio": [
            f"{item.case.name}: {item.ratio:.2f} < {item.case.target:.2g}"
            for item in measurements
            if item.ratio and item.case.target and item.ratio < item.case.target
        ],
        "Above the memory target": [
            f"{item.case.name}: {item.memory_ratio:.2f} > {item.case.max_memory_ratio}"
            for item in measurements
            if item.memory_ratio and item.memory_ratio > (item.case.max_memory_ratio or float("inf"))
        ],
        "Failures and different answers": [
            f"{item.case.name}: {format_side(side)}"
            for item in measurements
            for side in (item.subject, *item.peers)
            if side.error_message or side.has_different_answer
        ],
    }
    return "\n".join(
        f"{heading}:" + ("".join(f"\n- {line}" for line in lines) or " none") + "\n"
        for heading, lines in sections.items()
    )
