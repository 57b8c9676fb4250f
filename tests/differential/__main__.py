"""Run every case, or those whose names contain an argument: ``python -m tests.differential``."""

import sys
from collections import Counter

from tests.differential.cases import build_case, list_case_names
from tests.differential.comparison import compare_case
from tests.differential.reference import compute_reference


def run_cases(patterns):
    """Run the cases that match `patterns`; print failures and a summary. Return the exit status."""
    outcomes = []
    for name in list_case_names():
        if any(pattern in name for pattern in patterns):
            case = build_case(name)
            outcomes.append(outcome := compare_case(case, *compute_reference(case)))
            if outcome.status != "right":
                print(f"{outcome.status:8}{name}: {outcome.detail}", flush=True)
    counts = Counter(outcome.status for outcome in outcomes)
    print(", ".join(f"{counts[status]} {status}" for status in ("right", "refused", "wrong")))
    for field in "cost_error", "misfit_error":
        print(
            f"max {field}: {max((getattr(outcome, field) for outcome in outcomes), default=0):.2g}"
        )
    return int(counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(run_cases(sys.argv[1:] or [""]))
