"""One adapter for each peer. Modules that an `ExternalTask` names must also run on Python 3.13."""
