"""Python imports this at its start, under `bobbin skein exec`.

Skein's client asks `yarn` for Hadoop's class path before it starts its driver. That starts a JVM, and Bobbin has no
use for the answer. The stand-in for `yarn` cannot tell that call from one that the program makes for its own ends,
so here the module skein.core alone is spared it. That module is also led to the stand-in for `java`, in case the
program has set a PATH or JAVA_HOME of its own. All else is left as it was, the site's own sitecustomize included.

Python 2 imports this too, so its types are in comments.
"""
import os
import sys

TYPE_CHECKING = False  # To import typing would slow the start of every program.
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Sequence

HERE = os.path.dirname(os.path.abspath(__file__))
JAVA = os.path.join(os.path.dirname(HERE), "bin", "java")


class SubprocessForSkein(object):
    def __init__(self, real):  # type: (ModuleType) -> None
        self._real = real

    def __getattr__(self, name):  # type: (str) -> Any
        return getattr(self._real, name)

    def check_output(self, command, **options):  # type: (list[str], **Any) -> Any
        if command == ["yarn", "classpath", "--glob"]:
            return b""
        return self._real.check_output(command, **options)

    def Popen(self, command, **options):  # type: (list[str], **Any) -> Any
        if "com.anaconda.skein.Driver" in command:
            command = [JAVA] + command[1:]
        return self._real.Popen(command, **options)


class SkeinFinder(object):
    def find_spec(self, name, path=None, target=None):  # type: (str, Sequence[str] | None, ModuleType | None) -> ModuleSpec | None
        if name != "skein.core":
            return None
        from importlib.machinery import PathFinder, SourceFileLoader

        class Loader(SourceFileLoader):
            def exec_module(self, module):  # type: (Any) -> None
                SourceFileLoader.exec_module(self, module)
                module.subprocess = SubprocessForSkein(module.subprocess)

        spec = PathFinder.find_spec(name, path, target)
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return None
        spec.loader = Loader(name, spec.origin)
        return spec


def import_the_sites_own():  # type: () -> None
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        sys.modules[__name__] = this
        if error.name != __name__:
            raise


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
if sys.version_info >= (3,):  # The program may run a script of Python 2, which has no Skein.
    sys.meta_path.insert(0, SkeinFinder())
    import_the_sites_own()
