"""The one way in for data: users' numbers, observations, actions and logs become arrays and indices."""

from oaktd_fast.spaces.actions import Actions
from oaktd_fast.spaces.descriptions import Description, declared_bounds, describe_actions, describe_observations
from oaktd_fast.spaces.observations import Observations
from oaktd_fast.spaces.values import FLOATS, INTEGERS, as_flag, as_number, as_numbers, as_rows, blocks, check_count

__all__ = [
    "FLOATS",
    "INTEGERS",
    "Actions",
    "Description",
    "Observations",
    "as_flag",
    "as_number",
    "as_numbers",
    "as_rows",
    "blocks",
    "check_count",
    "declared_bounds",
    "describe_actions",
    "describe_observations",
]
