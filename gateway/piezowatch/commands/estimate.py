"""`piezowatch estimate`: what a model says of recordings, without the daemon."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import click
import msgspec

from piezowatch.assessment.assess import assess
from piezowatch.assessment.baseline import Baselines, baselines_of
from piezowatch.assessment.bundle import load_bundle
from piezowatch.assessment.result import Result, Status
from piezowatch.commands._recordings import scope_options, title_of
from piezowatch.protocol.frame import Frame
from piezowatch.recordings.files import holds_frames, read_frames
from piezowatch.recordings.scope import ScopeOptions

BATCH = 256


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--model", default="deck", show_default=True, help="A built-in bundle, or a bundle's folder.")
@click.option(
    "--baseline",
    type=click.Path(path_type=Path),
    help="Recordings of the concrete when sound. Frames match by node and path; an oscilloscope file serves them all.",
)
@scope_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
def command(files: tuple[Path, ...], model: str, baseline: Path | None, scope: ScopeOptions, as_json: bool) -> None:
    """Estimate porosity and depth for each frame or oscilloscope export."""
    bundle = load_bundle(model)
    baselines: Baselines = baselines_of(read_frames(baseline, scope)) if baseline else {}
    # An oscilloscope file names no path, so there is nothing to match it by.
    for_all = next(iter(baselines.values())) if baseline and not holds_frames(baseline) else None
    for file in files:
        for frames in _batches(read_frames(file, scope)):
            matched = {(frame.node, frame.path): for_all for frame in frames} if for_all else baselines
            results = assess(bundle, frames, matched)
            if as_json:
                click.echo(msgspec.json.Encoder().encode_lines(results), nl=False)
            else:
                lines = (f"{title_of(file, f)}: {_in_words(r)}" for f, r in zip(frames, results, strict=True))
                click.echo("\n".join(lines))


def _batches(frames: Iterator[Frame]) -> Iterator[list[Frame]]:
    while batch := list(islice(frames, BATCH)):
        yield batch


def _in_words(result: Result) -> str:
    if result.status in (Status.BAD_SIGNAL, Status.UNEXPLAINED):
        return f"{result.status}, {result.reason}"
    words = str(result.status)
    if result.status is Status.DAMAGED:
        words += (
            f", porosity {result.porosity_pct:.1f} % ({result.porosity_pct_low:.1f} to {result.porosity_pct_high:.1f})"
            f", depth {result.depth_mm:#.3g} mm ({result.depth_mm_low:#.3g} to {result.depth_mm_high:#.3g})"
        )
    return words if result.commissioned else f"{words}, uncommissioned"
