"""Build Table 1 with tableone. The answer is the overall medians, which it returns only as text."""

import numpy as np
from records import Task
from tableone import TableOne


def create_task(numeric_names, factor_names):
    def build_table(frame):
        return TableOne(
            frame,
            columns=[*numeric_names, *factor_names],
            categorical=list(factor_names),
            nonnormal=list(numeric_names),
            groupby="arm",
            smd=True,
            include_null=False,
            decimals=4,
        )

    def extract_medians(table):
        cells = table.tableone.droplevel(0, axis=1)["Overall"]
        return np.array([float(cell.split()[0]) for cell in cells if "[" in str(cell)])

    return Task(build_table, extract_answer=extract_medians)
