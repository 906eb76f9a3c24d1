"""`haft new`, and the one command that builds and tests its project."""

import unittest

from support import build, new_project, program, run

MORE_TOOLS = '''

import charset_normalizer
import jinja2

@plugin.tool
def greet(name: str) -> str:
    """Greet someone."""
    from greetings import english

    return jinja2.Template(english.HELLO, autoescape=True).render(name=name)

@plugin.tool
def divide(by: int) -> float:
    """Divide one by a number."""
    return 1 / by
'''


class Project(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.project = new_project("line-count")
        # Jinja is pure, but needs MarkupSafe. charset-normalizer has wheels of both kinds.
        cls.requirements = (
            "jinja2==3.1.6\nmarkupsafe==3.0.3  # pure\ncharset-normalizer==3.4.7\n"
        )
        (cls.project / "requirements.txt").write_text(cls.requirements)
        with open(cls.project / "plugin.py", "a") as source:
            source.write(MORE_TOOLS)
        (cls.project / "greetings").mkdir()
        (cls.project / "greetings/__init__.py").touch()
        (cls.project / "greetings/english.py").write_text(
            'HELLO = "Hello, {{ name }}."\n'
        )
        build(cls.project)

    def call(self, tool, arguments, succeeds=True):
        command = program("HAFT"), "call", f"line-count.{tool}", arguments
        return run(*command, cwd=self.project, succeeds=succeeds)

    def refusal(self, file, text):
        """What a build says when the file has this text."""
        path = self.project / file
        self.addCleanup(path.write_text, path.read_text())
        path.write_text(text)
        return build(self.project, succeeds=False)

    def test_a_built_project_passes_its_own_tests_without_building_again(self):
        output = build(self.project, "test")
        self.assertIn("Ran 2 tests", output)
        self.assertNotIn("Building", output)

    def test_dependencies_and_modules_that_are_imported_late_are_bundled(self):
        self.assertIn("Hello, &lt;Ann&gt;.", self.call("greet", '{"name": "<Ann>"}'))

    def test_haft_call_shows_the_authors_part_of_a_traceback(self):
        output = self.call("divide", '{"by": 0}', succeeds=False)
        self.assertIn("failed: the plugin raised ZeroDivisionError", output)
        self.assertRegex(
            output, r'File "plugin.py", line \d+, in divide\n.*return 1 / by'
        )
        self.assertNotIn("haft/_", output)

    def test_missing_import_fails_the_build_with_its_line_and_the_fix(self):
        output = self.refusal("plugin.py", "import os\nimport humanize\n")
        self.assertIn('File "plugin.py", line 2', output)
        self.assertIn("list it in requirements.txt", output)
        self.assertNotIn("componentize", output)

    def test_native_dependencies_are_named_with_the_fix(self):
        output = self.refusal("requirements.txt", "jinja2==3.1.6\nnumpy\n")
        self.assertRegex(
            output, r"native code:\n  MarkupSafe \S+, which Jinja2 needs\n  numpy \d"
        )
        self.assertIn("a pure-Python package", output)
        self.assertNotIn("Traceback", output)
