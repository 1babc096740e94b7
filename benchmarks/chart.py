"""Draws the lines that compare.py prints, from standard input, as SVG on standard output."""

import json
import sys
from html import escape

LEFT, UNIT, STEP = 150, 400, 26


def main() -> None:
    rows = [json.loads(line) for line in sys.stdin]
    bottom = STEP * (len(rows) + 1)
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{bottom + 10}"', end=" ")
    print('font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>')
    print(f'<text x="{LEFT}" y="16">Tenon\'s time over the fastest peer\'s; the line is 1</text>')
    print(f'<path d="M{LEFT + UNIT} {STEP - 4}V{bottom}" stroke="#999"/>')
    for number, row in enumerate(rows, 1):
        ours, y = row["ms"].pop("tenon"), number * STEP
        peer = min(row["ms"], key=row["ms"].get)
        ratio = ours / row["ms"][peer]
        print(
            f'<text x="{LEFT - 8}" y="{y + 14}" text-anchor="end">{escape(row["workload"])}</text>'
        )
        print(f'<rect x="{LEFT}" y="{y}" width="{ratio * UNIT:.0f}" height="19" fill="#3a6ea5"/>')
        label = f"{ratio:.2f} of {escape(peer)}"
        print(f'<text x="{LEFT + max(ratio, 1) * UNIT + 8:.0f}" y="{y + 14}">{label}</text>')
    print("</svg>")


if __name__ == "__main__":
    main()
