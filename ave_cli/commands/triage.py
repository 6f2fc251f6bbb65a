"""Say which rows of a table can be accepted or rejected unread, and which need a person.

FILE holds judges' verdicts or scores, and the truth for some rows. The result is a copy of it with a decision for
each unlabelled row. The targets hold only if the labelled rows were drawn at random or by AVE.
"""

import argparse
import json
import sys
from itertools import count
from pathlib import Path

from ave_cli import table_options
from ave_cli.numbers import between, share
from ave_cli.progress import progress
from ave_core.errors import AveError

_TYPED_SUFFIXES = (".jsonl", ".ndjson", ".json", ".xlsx", ".parquet")


def configure(parser: argparse.ArgumentParser) -> None:
    add, rate = parser.add_argument, share(1e-6)
    add("file", type=Path, metavar="FILE", help="a table, or a folder of them")
    add("--escape-target", type=rate, required=True, metavar="SHARE", help="of the accepted rows, the most defective")
    add("--false-reject-target", type=rate, metavar="SHARE", help="of the rejected rows, the most good (the same)")
    add("--confidence", type=between(0.5, 1.0, below=True), default=0.9, help="that both targets hold (0.9)")
    add(
        "-o", "--output", metavar="FILE", help="where to write, or - for standard output (a new NAME-triaged file here)"
    )
    add("--label-next", type=between(0, 10**9), default=100, metavar="N", help="rows to propose for labelling (100)")
    add("--seed", type=between(0, 2**32 - 1), default=0, help="of that draw (0)")
    add("--json", action="store_true", help="print the summary as JSON")
    table_options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from ave_adapters.tables.matrices import Verdicts
    from ave_adapters.tables.reading import read_source
    from ave_adapters.tables.writing import write_table, write_text
    from ave_sim.triage.summary import annotated, report, summarise
    from ave_sim.triage.triage import STEPS, Targets, triage

    targets = Targets(args.escape_target, args.false_reject_target or args.escape_target, args.confidence)
    # Reading and writing each take about as long as all the steps between them.
    with progress("triaging", 3 * STEPS) as advance:
        source = read_source(args.file, table_options.layout(args))
        if not isinstance(source.matrix, Verdicts):
            raise AveError(f"{args.file} holds workers' outcomes; triage needs verifiers' verdicts or scores")
        output = None if args.output == "-" else _destination(args, source.table.path)
        advance(STEPS)
        result = triage(source.matrix, targets, advance)
        label_next = result.label_next(args.label_next, args.seed).tolist()
        typed = output is not None and output.suffix.lower() in _TYPED_SUFFIXES
        columns = annotated(source, result, label_next, typed=typed)
        if output:
            write_table(output, columns, source.table.delimiter)
    if output is None:
        write_text(sys.stdout, columns, source.table.delimiter)
    # A copy of the main table alone would lack the columns that other tables add.
    label_in = output if output and not source.joined else source.truth_path
    found = report(result, label_next) | {"output": output and str(output), "label_in": str(label_in)}
    text = summarise(args.file.resolve().name, found) + (f"\n\nWrote {output}" if output else "")
    print(json.dumps(found, indent=2) if args.json else text, file=sys.stdout if output else sys.stderr)
    return 0


def _destination(args: argparse.Namespace, read: Path) -> Path:
    """By default a file that does not exist yet, since an earlier result may have labels typed into it."""
    from ave_adapters.tables.formats import WORKBOOK_SUFFIXES
    from ave_adapters.tables.writing import SUFFIXES, check_writable

    if args.output is not None:
        path = Path(args.output)
        if path.exists() and any(path.samefile(given) for given in (read, args.truth_file) if given):
            raise AveError(f"{path} is the input; give --output another name")
    else:
        suffix = read.suffix.lower()
        suffix = ".xlsx" if suffix in WORKBOOK_SUFFIXES else suffix if suffix in SUFFIXES else ".csv"
        stem = (args.file.resolve().name if args.file.is_dir() else read.stem).partition("-triaged")[0]
        names = (f"{stem}-triaged{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
        path = next(path for path in map(Path, names) if not path.exists())
    check_writable(path)
    return path
