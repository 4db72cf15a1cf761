"""A learning controller for real-time loops: Online Attentive Kernel-based TD learning."""

from oaktd_fast.agent import Agent
from oaktd_fast.config import Config
from oaktd_fast.core.regulator_states import Alarm, Mode
from oaktd_fast.export import export_c
from oaktd_fast.planner import Planner
from oaktd_fast.regulator import Regulator
from oaktd_fast.training import evaluate, train
from oaktd_fast.value_agent import ValueAgent

__all__ = ["Agent", "Alarm", "Config", "Mode", "Planner", "Regulator", "ValueAgent", "evaluate", "export_c", "train"]
