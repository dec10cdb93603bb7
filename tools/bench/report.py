"""The benchmark's lines as a Markdown table, and as a chart."""

import statistics
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def timed(rows: list[Row], workload: str) -> list[Row]:
    return [row for row in rows if row["workload"] == workload and "us" in row]


def best_peer(peers: list[Row], workload: str) -> Row | None:
    return min(timed(peers, workload), key=lambda row: row["us"], default=None)


def speed_ups(ours: list[Row], peers: list[Row]) -> dict[str, float]:
    return {
        row["workload"]: best["us"] / row["us"]
        for row in ours
        if "us" in row and (best := best_peer(peers, row["workload"]))
    }


def microseconds(row: Row) -> str:
    return f"{row['us']:,.{1 if row['us'] < 100 else 0}f}"


def print_averages(ratios: dict[str, float]) -> None:
    """One large speed-up moves the geometric mean, but not the median."""
    mean, median = statistics.geometric_mean(ratios.values()), statistics.median(ratios.values())
    print(f"Speed-ups: a geometric mean of {mean:.2f}, and a median of {median:.2f}")


def print_table(ours: list[Row], peers: list[Row]) -> None:
    ratios = speed_ups(ours, peers)
    first_calls = []
    lines = [["Workload", "tfc, µs", "GB/s", "Best peer, µs", "Speed-up", "Peer", "First call, ms"], ["---"] * 7]
    for row in ours:
        name = row["workload"]
        if "us" not in row:
            lines.append([name, "failed", *[""] * 5])
            continue
        rate = f"{row['bytes'] / row['us'] / 1e3:,.0f}" if row["bytes"] else ""
        best = best_peer(peers, name)
        peer_cells = [microseconds(best), f"{ratios[name]:.2f}", best["peer"]] if best else [""] * 3
        lines.append([name, microseconds(row), rate, *peer_cells, f"{row['first_s'] * 1e3:,.0f}"])
        first_calls += [
            row["first_s"] / peer["first_s"] for peer in timed(peers, name) if peer["peer"] == "jax" and peer["first_s"]
        ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)), "|")
    if ratios:
        print()
        print_averages(ratios)
    if first_calls:
        print(f"Geometric mean of first calls, as a share of JAX's: {statistics.geometric_mean(first_calls):.2f}")
    print_costs([row for row in ours if "us" in row])


def print_costs(ours: list[Row]) -> None:
    if not ours:
        return
    passes = sorted((row["passes_ms_per_kernel"], row["workload"]) for row in ours)
    slow = ", ".join(f"{name} {time:.1f}" for time, name in passes if time >= 2)
    median = statistics.median(time for time, _ in passes)
    print(f"tfc's own passes, in ms a kernel: a median of {median:.1f}; from 2 up: {slow or 'none'}")
    share, name = max((row["peak_bytes"] / (2 * row["held_bytes"] + 64e6), row["workload"]) for row in ours)
    print(f"Peak memory, as a share of twice the inputs and outputs and 64 MB: at most {share:.2f}, in {name}")


def draw_chart(ratios: dict[str, float], path: Path) -> None:
    from matplotlib.figure import Figure  # type: ignore[import-not-found]

    ratios = dict(sorted(ratios.items(), key=lambda entry: entry[1]))
    figure = Figure(figsize=(6, 1 + 0.18 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    colours = ["tab:blue" if ratio >= 1 else "tab:red" for ratio in ratios.values()]
    bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios.values()], padding=2, fontsize=8)
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(0.7, min(ratios.values()) / 1.4), max(ratios.values()) * 1.4)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("times as fast as the best peer")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.margins(y=0.01)
    axes.tick_params(labelsize=8)
    figure.savefig(path)
