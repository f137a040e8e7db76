"""Migrations of the `estimate` document from each released format version to the next."""

from collections.abc import Callable
from typing import Any

type Document = dict[str, Any]


def migrate_document(document: Document, version: int) -> Document:
    """Convert a document of format `version` to the current format."""
    for migrate in _MIGRATIONS[version - 1 :]:
        document = migrate(document)
    return document


def _rename_keys(record: Document, **new_keys: str) -> Document:
    return {new_keys.get(key, key): value for key, value in record.items()}


def _migrate_version_1(source: Document) -> Document:
    metadata = dict(source["facts"])
    document = _rename_keys(
        source, aliased="aliased_columns", slack="relation_tolerances", iterations="iteration_count"
    )
    document["design"] = _migrate_version_1_design(source["design"])
    document["sample"] = _rename_keys(
        source["tally"],
        rows="row_count",
        dropped="dropped_count",
        weightless="zero_weight_count",
        missing="missing_counts",
        counts="class_counts",
        totals="outcome_totals",
        saturated="saturated_loglik",
        log_choose="log_binomial_sum",
    )
    document["covariance"] = {
        "factor": source["root"],
        "df": source["df"],
        "cov_type": source["cov_type"],
        "description": _describe_version_1_covariance(source, metadata),
        "cluster_count": metadata.get("clusters", 0),
        "cluster_name": metadata.get("cluster_name", ""),
    }
    document["cone"] = {"directions": source["directions"]}
    if "groups" in metadata:
        document["matching"] = _rename_keys(
            metadata, groups="group_count", no_events="no_event_count", only_events="only_event_count"
        )
    if source["method"] == "firth":
        document["firth"] = _rename_keys(
            metadata, penalised_loglik="penalized_loglik", penalised_null_loglik="penalized_null_loglik"
        )
    if source["method"] == "penalized":
        document["penalty"] = _rename_keys(metadata, folds="fold_count")
    if source["steps"]:
        document["selection"] = {"criterion": metadata["criterion"], "steps": source["steps"]}
    return document


def _migrate_version_1_design(source: Document) -> Document:
    design = _rename_keys(source, intercept="intercept_index", constant="intercept_value")
    design["outcome"] = _rename_keys(source["outcome"], base="base_index")
    for key in ("roles", "factors"):
        design[key] = [
            [name, _rename_keys(factor, declared="is_declared_categorical", rowwise="is_rowwise")]
            for name, factor in source[key]
        ]
    design["codings"] = [
        [
            name,
            _rename_keys(
                coding, width="column_count", reference="reference_index", single="is_single_precision"
            ),
        ]
        for name, coding in source["codings"]
    ]
    design["terms"] = [
        term | {"subterms": [_rename_keys(subterm, full="is_full_rank") for subterm in term["pieces"]]}
        for term in source["terms"]
    ]
    return design


def _describe_version_1_covariance(source: Document, metadata: Document) -> str:
    parts = ["design-based"] if "sampling_weights" in dict(source["design"]["roles"]) else []
    if "clusters" in metadata:
        column = f" by {metadata['cluster_name']}" if metadata["cluster_name"] else ""
        parts.append(f"clustered{column} ({metadata['clusters']:,} clusters)")
    elif source["cov_type"] != "nonrobust":
        parts.append(f"robust ({source['cov_type']})")
    return ", ".join(parts)


_MIGRATIONS: tuple[Callable[[Document], Document], ...] = (_migrate_version_1,)
