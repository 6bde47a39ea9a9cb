"""From format 3 to format 4, in which a schema has `roles` and `meanings`."""

from shoal._checks import State


def migrate(content: State) -> State:
    """The name of the exposure's column moves from the schema's `source` to its `roles`."""
    state = content["state"]
    if "fitted" not in state:
        return content
    fitted = dict(state["fitted"])
    source = fitted["schema"]["source"] and dict(fitted["schema"]["source"])
    exposure = source.pop("exposure", None) if source else None
    if source:
        del source["day_first"]
    roles = {"groups": None, "times": None, "exposure": exposure, "offset": None}
    fitted["schema"] = fitted["schema"] | {
        "source": source,
        "roles": roles,
        "meanings": _meanings(fitted["schema"]),
    }
    fitted.pop("counts_expanded_columns", None)
    if "has_exposure" in fitted:
        fitted |= {"has_offset": False, "intervals": _intervals(fitted.pop("scatter"))}
    if "blend" in fitted:
        fitted["blend"] = blend = fitted["blend"] | {"signs": {}}
        blend["intervals"] = _intervals(blend.pop("scatter"))
    return content | {"state": state | {"fitted": fitted}}


def _intervals(scatter: State | None) -> State | None:
    return scatter | {"known_group_factor": 1.0} if scatter and "terms" in scatter else scatter


def _meanings(schema: State) -> dict[int, State]:
    """Dates were read in UTC, units were not recorded, and the commands ignored letter case."""
    by_kind: dict[str, State] = {"date": {"zone": "UTC"}, "number": {"unit": None}}
    if schema["source"]:
        by_kind["date"]["day_first"] = schema["source"]["day_first"]
        by_kind["text"] = {"ignores_case": True}
    return {place: by_kind[kind] for place, kind in enumerate(schema["kinds"]) if kind in by_kind}
