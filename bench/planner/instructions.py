"""Instructions for each step of Planner's exported C on a Cortex-M4F, as bench/agent/instructions.py counts Agent's.

    python bench/planner/instructions.py [TASK...]

The device takes over a planner that has learnt for 2,000 steps, and replays the next ticks that Python had.
"""

import copy
import runpy
import sys
from pathlib import Path

import tasks

from oaktd_fast import Planner, train

HERE, AGENT = Path(__file__).parent, Path(__file__).parents[1] / "agent"
TICKS = 48


def main(names) -> None:
    sys.path.append(str(AGENT))
    count = runpy.run_path(str(AGENT / "instructions.py"))["count"]
    start_up = (AGENT / "count-instructions.c").read_text().partition("static oaktd_agent")[0]
    print(f"{'':36}{'mean':>10}{'most':>10}{'RAM':>10}{'code':>10}")
    for name in names:
        env = tasks.make(name)
        train(planner := Planner(env.observation_space, env.action_space), env, 2_000, 0)
        twin, obs = copy.copy(planner), env.reset()[0]
        action, rows = twin.start(obs), [[*obs]]
        for _ in range(TICKS):
            obs, reward, *_ = env.step(action)
            rows.append([*obs, reward, *action])
            action = twin.step(obs, reward)
        table = ",\n".join(f"{{{', '.join(map(str, row))}}}" for row in rows)
        program = f"{start_up}static const float ticks[][16] = {{\n{table}}};\n{(HERE / 'count.c').read_text()}"
        for label, frozen in ((name, False), (f"{name}, frozen", True)):
            print(f"{label:36}" + "".join(f"{number:10,}" for number in count(planner, program, frozen)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or tasks.FIVE)
