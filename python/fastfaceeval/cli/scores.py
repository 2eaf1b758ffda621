"""fastfaceeval scores test.csv --dev dev.csv --criterion 1e-3"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..engine.cross_validation import RULES
from ..protocols.scores.protocol import FARS, evaluate_scores
from .options import add_columns, add_common, add_far, add_folds, add_groups, run_options
from .outputs import check_outputs, deliver

FILES = "scores", "labels", "genuine", "impostor", "dev", "groups"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "scores",
        type=Path,
        nargs="?",
        metavar="FILE",
        help="CSV or TSV with score and label, one of bob's forms, or NumPy",
    )
    add("--labels", type=Path, metavar="FILE", help="the labels, if FILE has only scores")
    add("--genuine", type=Path, metavar="FILE", help="with --impostor: one file of scores for each class")
    add("--impostor", type=Path, metavar="FILE")
    add("--distance", action="store_true", help="lower means more alike")
    add("--score-column", metavar="TITLE", help="the column to evaluate, if it is not called score")
    add("--group", metavar="NAME", help="only the rows of this group")
    add_columns(parser)
    add_far(parser, FARS)
    add("--threshold", type=float, metavar="SCORE", help="report the errors at this threshold")
    add("--dev", type=Path, metavar="FILE", help="or at one fixed on this development file")
    add("--criterion", metavar="RULE", help="how to fix it: eer (the default), min-hter, or a FAR")
    add(
        "--rule",
        choices=RULES,
        help="of cross-validated accuracy; default: insightface where its grid suits the scores",
    )
    add_groups(parser)
    add_folds(parser)
    add_common(parser)


def run(arguments: Namespace) -> None:
    check_outputs(arguments, [getattr(arguments, name) for name in FILES])
    names = (
        "distance",
        "score_column",
        "columns",
        "group",
        "far",
        "threshold",
        "criterion",
        "rule",
        "folds",
        "group_far",
        "analyse",
    )
    with run_options(arguments, *FILES, *names) as options:
        result = evaluate_scores(**options)
    deliver([result], arguments)
