"""`farwatch cost`: the estimated monthly AWS bill of a monitors file. It needs no account."""

import argparse
import json
from pathlib import Path
from typing import Any

from farwatch_cli.cost.estimate import Estimate, estimate, load_for_estimate
from farwatch_cli.cost.prices import prices
from farwatch_cli.file_option import add_file_option
from farwatch_cli.terminal import aligned
from farwatch_infra.settings import DEFAULT_FILE, load_settings


def configure(parser: argparse.ArgumentParser) -> None:
    add_file_option(parser, required=True)
    parser.add_argument(
        "--settings",
        metavar="FILE",
        type=Path,
        help=f"the deployment's settings (default: {DEFAULT_FILE}, if there is one)",
    )
    parser.add_argument(
        "--failing",
        metavar="PERCENT",
        type=_percent,
        default=0.0,
        help="how many monitors are down at any time, half of them by timeout (default: 0)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _percent(text: str) -> float:
    try:
        if 0 <= (percent := float(text.removesuffix("%"))) <= 100:
            return percent
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a percentage from 0 to 100, such as 0.5, not {text!r}")


def run(arguments: argparse.Namespace) -> int:
    settings = load_settings(arguments.settings)
    found = estimate(load_for_estimate(arguments.files), settings, arguments.failing / 100)
    if arguments.json:
        print(json.dumps(_as_json(found, arguments.failing), indent=2))
    else:
        print(*_as_text(found, arguments.failing), sep="\n")
    return 0


def _as_json(found: Estimate, failing_percent: float) -> dict[str, Any]:
    def rounded(amounts: dict[str, float]) -> dict[str, float]:
        return {name: round(usd, 4) for name, usd in amounts.items()}

    return {
        "estimate": True,
        "total_usd": round(found.total_usd, 4),
        "after_allowances_usd": round(found.usd_after_allowances, 4),
        "monthly_usd": round(found.usd, 4),
        "by_service": rounded(found.by_service),
        "by_cause": rounded(found.by_cause),
        "egress_usd": round(found.egress.usd, 4) if found.egress else 0,
        "egress_gb": round(found.egress.quantity, 3) if found.egress else 0,
        "usd_per_million_checks": round(found.usd / found.checks * 1e6, 4) if found.checks else None,
        "monitors": found.monitors,
        "checks_per_month": round(found.checks),
        "regions": found.regions,
        "failing_percent": failing_percent,
        "prices_as_of": prices().as_of.isoformat(),
        "lines": [
            {
                name: value if isinstance(value, str) else round(value, 4)
                for name, value in line._asdict().items()
            }
            for line in found.lines
        ],
        "notes": found.notes,
    }


def _as_text(found: Estimate, failing_percent: float) -> list[str]:
    def table(heading: str, amounts: dict[str, float]) -> list[str]:
        rows = [(name, f"${usd:,.2f}") for name, usd in sorted(amounts.items(), key=lambda pair: -pair[1])]
        return [*aligned([(heading, "A MONTH"), *rows], right={1}), ""]

    each = f", or ${found.total_usd / found.checks * 1e6:,.2f} a million checks" if found.checks else ""
    egress = f"${found.egress.usd:,.2f} for {found.egress.quantity:,.1f} GB" if found.egress else "none"
    sent = {"Egress": found.egress.usd} if found.egress else {}
    return [
        f"Estimate: ${found.total_usd:,.2f} a month at list prices{each}.",
        f"Of that, egress to the internet: {egress}.",
        f"After the always-free allowances, if nothing else uses them: ${found.usd_after_allowances:,.2f}.",
        "",
        *table("SERVICE", found.by_service | sent),
        *table("CAUSE", found.by_cause | {name.lower(): usd for name, usd in sent.items()}),
        f"Monitors: {found.monitors:,}, with {failing_percent:g}% down. Checks a month: {found.checks:,.0f}. "
        f"Regions: {', '.join(found.regions)}.",
        f"At us-east-1 prices of {prices().as_of}, with a year of history stored.",
        *(f"Note: {note}" for note in found.notes),
    ]
