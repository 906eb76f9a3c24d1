"""Calls the built plugin in the real host, with the grants in haft.toml."""

import unittest
from pathlib import Path

from haft import Denied
from haft.testing import Host

TOOL = "__NAME__.count_lines"


class CountLines(unittest.TestCase):
    def setUp(self) -> None:
        self.host = Host("haft.toml")
        self.addCleanup(self.host.close)

    def test_it_counts_the_lines_of_a_file(self) -> None:
        lines = len(Path("README.md").read_bytes().splitlines())
        self.assertEqual(self.host.call(TOOL, path="README.md"), {"lines": lines})

    def test_a_file_outside_the_workspace_is_denied(self) -> None:
        with self.assertRaises(Denied):
            self.host.call(TOOL, path="../elsewhere.txt")
