"""A contestant's process, which answers each line with a line.

It is stopped between answers: idle OpenMP threads spin, and would take cores from the next one.
"""

import signal
import subprocess
import sys


class Process:
    def __init__(self, command: list) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.greeting = self.answer()

    def answer(self) -> str:
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"{' '.join(map(str, self.process.args))} has ended")
        self.process.send_signal(signal.SIGSTOP)
        return line.rstrip("\n")

    def ask(self, request: str) -> str:
        self.process.send_signal(signal.SIGCONT)
        print(request, file=self.process.stdin, flush=True)
        return self.answer()

    def kill(self) -> None:
        self.process.kill()
