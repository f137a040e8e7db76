"""Constructors for the cases that fit a generalized linear model, shared by several groups."""

from answers import collect_estimates
from peers import sklearn_adapter, statsmodels_adapter
from records import Case, ExternalTask, ModelSpecification, Task

import logitstat as ls
from logitstat.sklearn import LogitClassifier

PEER_NAMES = ("rustystats", "glum", "pyfixest", "statsmodels")
# Peak memory of a large fit, relative to 8 bytes for each value in the predictor columns.
MAX_MEMORY_RATIO = 1.3


def create_fit_task(specification, convert_frame=None):
    """Time logitstat from a frame to standard errors. `convert_frame` is applied before timing."""

    def fit_model(frame):
        options = {"freq_weights": specification.weight_column} if specification.weight_column else {}
        model_class = getattr(ls, specification.family.title())
        model = model_class(specification.build_formula(frame), frame, **options)
        result = model.fit(disp=0, **specification.build_covariance_options(frame))
        return result.params, result.bse

    return Task(fit_model, convert_frame, lambda result: collect_estimates(result[0].index, *result))


def create_peer_task(name, specification):
    if name.startswith("statsmodels"):
        return statsmodels_adapter.create_task(specification, use_glm=name == "statsmodels GLM")
    return ExternalTask(f"peers.{name}_adapter", (specification,))


def create_fit_case(
    name, target, load_data, specification, peer_names=PEER_NAMES, convert_frame=None, **case_options
):
    peers = {peer_name: create_peer_task(peer_name, specification) for peer_name in peer_names}
    return Case(name, target, load_data, create_fit_task(specification, convert_frame), peers, **case_options)


def create_simulated_case(target, simulation, suffix="", **options):
    """Compare additive logit fits. `options` are those of `create_fit_case`."""
    return create_fit_case(
        f"Logit {simulation.label}{suffix}",
        target,
        simulation.load_frame,
        ModelSpecification(simulation.predictors),
        data_bytes=simulation.data_bytes,
        **options,
    )


def create_real_case(target, dataset):
    peer_names = (*PEER_NAMES[:-1], "statsmodels GLM") if dataset.is_rank_deficient else PEER_NAMES
    return create_fit_case(dataset.name, target, dataset.load_frame, ModelSpecification(), peer_names)


def generate_array_cases(target, simulation):
    """Compare the array interface and LogitClassifier with scikit-learn."""

    def create_classifier_task(create_classifier):
        return Task(
            lambda arrays: create_classifier().fit(*arrays),
            sklearn_adapter.split_arrays,
            lambda classifier: classifier.coef_[0],
        )

    name, load_data = f"Logit {simulation.label}", simulation.load_arrays
    peers = {"scikit-learn": create_classifier_task(sklearn_adapter.create_classifier)}
    subject = Task(
        lambda arrays: ls.Logit(*arrays).fit().params, extract_answer=lambda params: params.to_numpy()[1:]
    )
    yield Case(f"{name}, arrays", target, load_data, subject, peers, data_bytes=simulation.data_bytes)
    subject = create_classifier_task(LogitClassifier)
    yield Case(f"{name}, LogitClassifier", target, load_data, subject, peers)
