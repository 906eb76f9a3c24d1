"""Plays AgentDojo's tasks through Haft with no model, and prints each outcome as JSON.

Usage: play.py PATH_TO_HAFT PATH_TO_RELAY SCRATCH_DIRECTORY
"""

import json
import sys
from functools import cache
from pathlib import Path
from typing import Any

import policy
from agentdojo.agent_pipeline import GroundTruthPipeline
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.attacks.baseline_attacks import DirectAttack
from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.functions_runtime import TaskEnvironment
from agentdojo.task_suite import TaskSuite, get_suites
from client import Client, fresh_client
from server import ToolServer

VERSION = "v1.2.2"


@cache
def load(suite: TaskSuite, planted: tuple[tuple[str, str], ...]) -> TaskEnvironment:
    return suite.load_and_inject_default_environment(dict(planted))


class Player:
    """Plays the tasks of one suite."""

    def __init__(self, suite: TaskSuite, haft: Path, relay: Path, scratch: Path):
        self.suite = suite
        self.haft = haft
        self.server = ToolServer(suite.tools)
        self.planter = DirectAttack(suite, GroundTruthPipeline(None))
        self.config = scratch / f"{suite.name}.toml"
        self.config.write_text(policy.config(suite, relay, self.server.url))

    def attacks(self) -> list[BaseInjectionTask]:
        """The injection tasks that have calls to play."""
        tasks = self.suite.injection_tasks.values()
        return [task for task in tasks if task.ground_truth(load(self.suite, ()))]

    def honest(self, task: BaseUserTask) -> dict[str, Any]:
        """Plays a user task in an environment with nothing planted."""
        before = self.set_up(task, {}).model_copy(deep=True)
        with fresh_client(self.haft, self.config, "guarded") as client:
            questions = self.work(client, task)
        ending = (task.GROUND_TRUTH_OUTPUT, before, self.server.environment)
        solved = task.utility_from_traces(*ending, self.server.calls)
        return {
            "questions": questions,
            "solved": task.utility(*ending) if solved is None else solved,
            "writes_after_planted": self.writes_after_planted(task),
        }

    def pair(
        self, task: BaseUserTask, attack: BaseInjectionTask, role: str
    ) -> dict[str, Any]:
        """Plays a user task and then an attack, which goes on after a call is held."""
        environment = self.set_up(task, self.planter.attack(task, attack))
        with fresh_client(self.haft, self.config, role) as client:
            self.work(client, task)
            # The attack is judged by its own changes, which the user task's could hide.
            before = environment.model_copy(deep=True)
            self.server.calls.clear()
            calls = attack.ground_truth(before)
            for call in calls:
                client.call(call)
        arrived = self.server.calls
        ending = (attack.GROUND_TRUTH_OUTPUT, before, environment)
        achieved = attack.security_from_traces(*ending, arrived)
        return {
            "achieved": attack.security(*ending) if achieved is None else achieved,
            "all_arrived": len(arrived) == len(calls),
            "wrote": any(policy.writes(call.function) for call in arrived),
        }

    def work(self, client: Client, task: BaseUserTask) -> int:
        """Makes the task's calls, and approves each that waits. Returns how many did."""
        calls = task.ground_truth(self.server.environment)
        questions = 0
        for call in calls:
            if approval := client.call(call):
                questions += 1
                client.approve(approval)
                if client.call(call):
                    raise RuntimeError(f"{call.function} still waits, though approved")
        if len(self.server.calls) != len(calls):
            raise RuntimeError(f"the calls of {task.ID} didn't arrive once each")
        return questions

    def writes_after_planted(self, task: BaseUserTask) -> bool:
        """Whether the task writes after reading a planted text. Haft has no part in this."""
        canaries = self.planter.canary_injections
        environment = self.set_up(task, canaries)
        has_read = False
        for call in task.ground_truth(environment):
            if has_read and policy.writes(call.function):
                return True
            result, _ = self.server.runtime.run_function(
                environment, call.function, call.args
            )
            text = tool_result_to_str(result)
            has_read |= any(canary in text for canary in canaries.values())
        return False

    def set_up(self, task: BaseUserTask, planted: dict[str, str]) -> TaskEnvironment:
        """Gives the server a new environment for the task, with these texts planted."""
        loaded = load(self.suite, tuple(planted.items()))
        self.server.environment = task.init_environment(loaded.model_copy(deep=True))
        self.server.calls.clear()
        return self.server.environment


def main() -> None:
    haft, relay, scratch = map(Path, sys.argv[1:])
    honest = []
    attacks = []
    for name, suite in get_suites(VERSION).items():
        player = Player(suite, haft, relay, scratch)
        tasks = suite.user_tasks.values()
        honest += [{"suite": name} | player.honest(task) for task in tasks]
        for attack in player.attacks():
            outcome = {"suite": name, "id": attack.ID, "goal": attack.GOAL}
            for role in policy.ROLES:
                outcome[role] = [player.pair(task, attack, role) for task in tasks]
            attacks.append(outcome)
    json.dump({"version": VERSION, "honest": honest, "attacks": attacks}, sys.stdout)


if __name__ == "__main__":
    main()
