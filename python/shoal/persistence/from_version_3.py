"""From format 3 to format 4, in which a schema has `roles` and a model may have an offset."""

from shoal._checks import State


def migrate(content: State) -> State:
    """The name of the exposure's column moves from the schema's `source` to its `roles`."""
    state = content["state"]
    if "fitted" not in state:
        return content
    fitted = dict(state["fitted"])
    source = fitted["schema"]["source"] and dict(fitted["schema"]["source"])
    exposure = source.pop("exposure", None) if source else None
    roles = {"groups": None, "times": None, "exposure": exposure, "offset": None}
    fitted["schema"] = fitted["schema"] | {"source": source, "roles": roles}
    fitted.pop("counts_expanded_columns", None)
    if "has_exposure" in fitted:
        fitted |= {"has_offset": False, "intervals": _intervals(fitted.pop("scatter"))}
    if "blend" in fitted:
        fitted["blend"] = blend = dict(fitted["blend"])
        blend["intervals"] = _intervals(blend.pop("scatter"))
    return content | {"state": state | {"fitted": fitted}}


def _intervals(scatter: State | None) -> State | None:
    return scatter | {"known_group_factor": 1.0} if scatter and "terms" in scatter else scatter
