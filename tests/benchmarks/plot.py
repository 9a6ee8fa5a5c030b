"""Draws the README's plot from the first table of docs/performance.md, so that the two cannot disagree."""

from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
PANEL, BAR, ROW = 400, 210, 26


def first_table():
    """Its header and its rows, one for each peer."""
    lines = next(block for block in (DOCS / "performance.md").read_text().split("\n\n") if block.startswith("|"))
    header, _, *rows = ([cell.strip(" `*") for cell in line.split("|")[1:-1]] for line in lines.splitlines())
    return header, rows


def panel(title, left, bars):
    longest = max(time for _, time in bars)
    yield f'<text x="{left + 90}" y="24" font-weight="bold">{title}: time an epoch, with ours as 1</text>'
    for index, (name, time) in enumerate(bars):
        top, length = 38 + ROW * index, BAR * time / longest
        colour = "#0072b2" if name == "mri-train" else "#aab4be"
        yield f'<text x="{left + 82}" y="{top + 14}" text-anchor="end">{name}</text>'
        yield f'<rect x="{left + 90}" y="{top}" width="{length:.1f}" height="19" fill="{colour}"/>'
        yield f'<text x="{left + 96 + length:.1f}" y="{top + 14}">{time:.2f}</text>'


def main():
    (_, *networks), rows = first_table()
    width, height = PANEL * len(networks), 48 + ROW * (len(rows) + 1)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="14" fill="#27313b">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]
    for column, network in enumerate(networks):
        bars = [("mri-train", 1), *((peer, float(ratios[column].split()[0])) for peer, *ratios in rows)]
        parts += panel(network, PANEL * column, bars)
    (DOCS / "pictures/benchmark.svg").write_text("\n".join([*parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
