"""The command of any protocol, made from its declaration."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ..engine.declaration import declaration_named
from ..engine.functions import description_of
from ..engine.options import Option, Options
from ..engine.protocol import CommandValues, Protocol
from ..errors import InputError
from ..workflows.gates import add_targets
from .delivery import Delivery, ReportFlags
from .flags import SHARED_HEADING, Command, flags_of, read_flags, values_of
from .progress import progress_bar

if TYPE_CHECKING:
    from ..engine.shards import Shard

_MODEL_HEADING = "running a model"


def command_of(name: str) -> Command:
    protocol = protocol_named(name)
    shared = {key: one for key, one in Protocol.options.items() if protocol.options[key] is one}
    own = [one for key, one in _options_of(protocol).items() if key not in shared]
    for_model = [one for one in own if protocol.option_with_role("model") in (one.name, one.needs)]
    groups = {"": [one for one in own if one not in for_model]}
    for heading, flags in more_flags(protocol).items():
        groups[heading] = [*(for_model if heading == _MODEL_HEADING else ()), *flags.options.values()]
    groups[SHARED_HEADING] = [*shared.values(), *ReportFlags.options.values()]
    return Command(description_of(protocol), protocol.example, groups, partial(_run, protocol))


def protocol_named(name: str) -> type[Protocol]:
    protocol = declaration_named(name)
    if not issubclass(protocol, Protocol):
        raise InputError(f"{name} is no protocol")
    return protocol


def more_flags(protocol: type[Protocol]) -> dict[str, type[Options]]:
    """Returns the flags that stand in for options which Python gives as objects, by their headings in the help."""
    found: dict[str, type[Options]] = {}
    if protocol.option_with_role("model"):
        from ..engine.model_options import RecogniserFlags

        found[_MODEL_HEADING] = RecogniserFlags
    elif protocol.option_with_role("predictions"):
        from ..engine.model_options import DetectorFlags

        found["running a detector"] = DetectorFlags
    if protocol.splits_into_parts:
        from .sharding import ShardFlags

        found["splitting the work"] = ShardFlags
    return found


def _options_of(protocol: type[Protocol]) -> Mapping[str, Option]:
    return {**protocol.options, **protocol.command_options.options}


def _run(protocol: type[Protocol], arguments: Namespace) -> None:
    given = values_of(_options_of(protocol), arguments)
    model = protocol.option_with_role("model")
    if not (protocol.splits_into_parts or ("shard" in protocol.options and model and given[model])):
        _evaluate(protocol, given, arguments, None)
        return
    from ..engine.ranks import threads_of_a_rank
    from .sharding import ShardFlags

    flags = read_flags(ShardFlags, arguments) if protocol.splits_into_parts else ShardFlags()
    with flags.own_shard() as shard:
        if shard and shard.gather and given["threads"] is None:
            given["threads"] = threads_of_a_rank()
        _evaluate(protocol, given | {"shard": shard}, arguments, shard)


def _evaluate(protocol: type[Protocol], given: CommandValues, arguments: Namespace, shard: "Shard | None") -> None:
    flags = read_flags(ReportFlags, arguments)
    if shard and shard.makes_only_a_part and (flags.json or flags.out or flags.require):
        raise InputError("one shard has no result: it writes to --parts, and `merge` takes --json, --out and --require")
    given["analyse"] = flags.analyse(protocol)
    add_targets(protocol, given, flags.requirements)
    _load_detector(protocol, given, arguments)
    inputs = _named_files(protocol, given, arguments)
    evaluations = protocol.from_command(given, flags.out)
    if shard and shard.gather and shard.index:  # the first rank reports for all
        flags = ReportFlags(quiet=True)
        evaluations = list(map(_without_outputs, evaluations))

    delivery = Delivery(flags, [*inputs, *(file for one in evaluations for file in one.input_files())])
    for one in evaluations:
        one.claim_outputs(delivery.outputs)
    if shard:
        shard.claim_folder(delivery.outputs)
    evaluations = _with_loaded_model(protocol, evaluations, arguments, flags)
    with progress_bar(flags.quiet) as progress:
        results = [result for one in evaluations for result in replace(one, progress=progress).evaluate()]
    for path in (path for one in evaluations for path in one.output_paths().values()):
        if results and path.exists():
            flags.announce(f"Wrote {path}")
    if results:
        protocol.tell_apart(results)
        delivery.deliver(results)
    elif shard and shard.index is not None and shard.folder:
        flags.show(f"Part {shard.index} of {shard.total} is in {shard.path_of(shard.index)}")


def _without_outputs(evaluation: Protocol) -> Protocol:
    unset: CommandValues = dict.fromkeys(evaluation.output_paths())
    return replace(evaluation, **unset)


def _load_detector(protocol: type[Protocol], given: CommandValues, arguments: Namespace) -> None:
    if not (name := protocol.option_with_role("predictions")) or protocol.option_with_role("model"):
        return
    from ..engine.model_options import DetectorFlags

    flags = read_flags(DetectorFlags, arguments)
    if (given[name] is None) == (flags.detector is None):
        raise InputError(f"give either {flags_of(protocol.options[name])[-1]} or --detector")
    given[name] = given[name] or flags.load_detector(given["device"])


def _named_files(protocol: type[Protocol], given: CommandValues, arguments: Namespace) -> list[object]:
    """Returns the inputs as the command line names them, before the protocol makes its own of them."""
    values = [given[name] for name, declared in _options_of(protocol).items() if declared.is_input]
    for flags in more_flags(protocol).values():
        values += [value for name, value in values_of(flags.options, arguments).items() if flags.options[name].is_input]
    return [file for value in values for file in (value if isinstance(value, list) else [value])]


def _with_loaded_model(
    protocol: type[Protocol], evaluations: Sequence[Protocol], arguments: Namespace, report: ReportFlags
) -> Sequence[Protocol]:
    if not (name := protocol.option_with_role("model")):
        return evaluations
    from ..engine.model_options import RecogniserFlags

    flags = read_flags(RecogniserFlags, arguments)
    first = evaluations[0]
    if getattr(first, name) is None:
        flags.refuse_without_model()
        return evaluations
    model = flags.load(getattr(first, name), first.device, first.threads, report.quiet)
    report.announce(f"Running {model.network.name} on {model.network.device} with {model.given}")
    for note in model.notes:  # the run may take hours, and its notes come at the end
        report.announce(note)
    loaded: CommandValues = {name: model}
    return [replace(one, **loaded) for one in evaluations]
