"""The strata, weights and clusters that `survey=` and `clusters=` add to the imputation models."""

from collections.abc import Mapping
from typing import NamedTuple

from logitstat.dataset.filtering import describe_rows, read_weights
from logitstat.errors import DataError
from logitstat.formula.expressions import Factor
from logitstat.formula.spec import is_role_column_name
from logitstat.frames.frame import Frame
from logitstat.frames.identifiers import renumber_by_appearance
from logitstat.sources.row_labels import encode_identifiers, read_identifiers
from logitstat.sources.survey_design import SurveyDesign
from logitstat.sources.survey_input import bind_survey
from logitstat.utils.formatting import format_count
from logitstat.utils.typing import Array, ColumnArgument


class RowStructure(NamedTuple):
    """The strata and the clusters, as codes of shape `(row_count,)`, and lines that describe them.

    `column_roles` has the columns that define them, which are not variables of the imputation.
    `weight_name` is always a variable, even if it resembles an identifier.
    """

    strata: Array | None
    clusters: Array | None
    weight_name: str | None
    column_roles: Mapping[str, str]
    descriptions: tuple[str, ...]


def read_row_structure(
    frame: Frame, survey: SurveyDesign | None, clusters: ColumnArgument | None
) -> tuple[RowStructure, Frame]:
    """Return the structure, and `frame` with any design columns that were passed by value."""
    roles, descriptions, weight_name, stratum_codes, cluster_codes = {}, [], None, None, None
    if survey is not None:
        survey, frame = bind_survey(survey, frame)
        weight_name = str(survey.weights)
        read_weights("sampling_weights", Factor(weight_name, f"Q({weight_name!r})"), frame)
        if (is_missing := frame.get_column(weight_name).missing) is not None:
            raise DataError(
                f"{weight_name} is missing in {describe_rows(frame, is_missing)}. Survey weights are never "
                "imputed: fill them in, or drop those rows."
            )
        roles = dict.fromkeys(survey.column_names - {weight_name}, "survey design")
        descriptions.append(f"Survey weights: {_describe_column(weight_name)}")
        if survey.strata is not None:
            stratum_codes = _encode_groups("strata", survey.strata, frame)
            roles[str(survey.strata)] = "strata"
            stratum_count = int(stratum_codes.max()) + 1
            descriptions.append(f"Strata: {_describe_column(str(survey.strata))} ({stratum_count:,})")
    if clusters is not None:
        cluster_codes = _encode_groups("clusters", clusters, frame)
        if survey is not None and stratum_codes is not None and _is_same_name(clusters, survey.clusters):
            nested = stratum_codes.astype(int) * len(frame) + cluster_codes  # PSUs are numbered within strata
            cluster_codes = _encode_groups("clusters", nested, frame)
        roles |= {clusters: "clusters"} if isinstance(clusters, str) else {}
        descriptions.append(f"Clustered: {format_count(int(cluster_codes.max()) + 1, 'cluster')}")
    return RowStructure(stratum_codes, cluster_codes, weight_name, roles, tuple(descriptions)), frame


def _describe_column(name: str) -> str:
    return "passed by value" if is_role_column_name(name) else name


def _is_same_name(first: object, second: object) -> bool:
    return isinstance(first, str) and isinstance(second, str) and first == second


def _encode_groups(role: str, identifiers: ColumnArgument, frame: Frame) -> Array:
    name = identifiers if isinstance(identifiers, str) else role
    labels = encode_identifiers(name, read_identifiers(role, identifiers, frame, frame), None, frame)
    return renumber_by_appearance(labels.codes)
