"""Render the figures in docs/images: python docs/gallery.py"""

import io
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

import logitstat as ls

OUTPUT_DIRECTORY = Path(__file__).parent / "images"


def create_plot_functions():
    """Return a mapping from each image name to the function that plots it."""
    load_dataset = ls.datasets.load
    loans = ls.Logit("TF ~ FICO + Amount", load_dataset("loans")).fit()
    study = ls.Logit("complication ~ age + bmi + sex + diabetes + smoking", load_dataset("study")).fit()
    penguins = ls.MNLogit("species ~ bill_length_mm + flipper_length_mm", load_dataset("penguins")).fit()
    firms = ls.OLS("invest ~ value + capital", load_dataset("investment")).fit()
    spline = ls.Logit("default ~ rcs(age, 4) + score", load_dataset("credit_2019")).fit()
    lasso = ls.Logit("default ~ .", load_dataset("credit_2019")).fit_penalized("cv_1se", folds=5, disp=0)
    evaluation = lasso.evaluate(load_dataset("credit_2020"), threshold=0.2, unseen="reference")
    evaluation_plot_names = [
        "roc",
        "precision_recall",
        "gains",
        "calibration",
        "ks",
        "thresholds",
        "confusion",
        "decision_curve",
    ]
    return {
        "odds_ratios": lambda: study.plot.odds_ratios(per={"age": 10, "bmi": 5}),
        "effect": lambda: study.plot.effect("age", by="diabetes"),
        "effect_levels": lambda: study.plot.effect("smoking", by="sex"),
        "effect_ratio": lambda: spline.plot.effect("age", scale="ratio", reference=45),
        "regions": lambda: loans.plot.regions("FICO", "Amount"),
        "regions_classes": penguins.plot.regions,
        "pairs": penguins.plot.pairs,
        "residuals_binned": study.plot.residuals,
        "residuals": firms.plot.residuals,
        "qq": firms.plot.qq,
        "influence": firms.plot.influence,
        "path": lasso.plot.path,
        "cv": lasso.plot.cv,
        "calibration_smooth": lambda: evaluation.plot.calibration(smooth=True),
        **{name: getattr(evaluation.plot, name) for name in evaluation_plot_names},
    }


def render_images():
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    plt.switch_backend("agg")
    plt.rcParams["figure.figsize"] = (5, 3.6)
    for name, create_plot in create_plot_functions().items():
        figure, image_buffer = np.ravel(create_plot())[0].figure, io.BytesIO()
        figure.savefig(image_buffer, dpi=110 if name == "regions" else 85)
        plt.close(figure)
        # Quantizing to 256 colors reduces the file size by about two thirds.
        Image.open(image_buffer).convert("RGB").quantize(256).save(
            OUTPUT_DIRECTORY / f"{name}.png", optimize=True
        )


if __name__ == "__main__":
    render_images()
