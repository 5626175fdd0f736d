"""For your own tests: the checks that training makes of a controller, environment or algorithm."""

from jaxevo.evaluation.checks import check_algorithm, check_controller, check_environment

__all__ = ["check_algorithm", "check_controller", "check_environment"]
