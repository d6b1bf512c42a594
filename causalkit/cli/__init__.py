"""The command line. Each command is a module that exposes `command` and imports its work when it runs."""

import atexit
import gc
import importlib
import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

JOBS = {
    "Start here": ("serve", "demo", "examples"),
    "Build a model": ("convert", "check", "draw"),
    "Find the fault": ("diagnose", "journal", "query", "similar"),
    "Decide what to do": ("troubleshoot", "diagnosability"),
    "Study reliability": ("study", "cut-sets"),
    "Learn from the plant's history": ("evaluate", "fit", "discover", "extract"),
}
COMMANDS = tuple(name for names in JOBS.values() for name in names)
INTERRUPTED = 130


class _Mistake(click.ClickException):
    """A user's mistake: one line on standard error."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        from ..display.text import printable

        super().__init__(printable(" ".join(line.strip() for line in message.splitlines())))
        self.exit_code = exit_code  # type: ignore[misc]


@contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except (BrokenPipeError, click.exceptions.NoArgsIsHelpError):
        raise  # click ends quietly on the first, and prints the help on the second
    except KeyboardInterrupt:
        raise click.exceptions.Exit(INTERRUPTED) from None
    except click.UsageError as error:
        hint = f" (see '{error.ctx.command_path} --help')" if error.ctx else ""
        raise _Mistake(error.format_message().rstrip(".") + hint, error.exit_code) from None
    except OSError as error:
        raise _Mistake(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None
    except Exception as error:
        from ..model import CausalKitError, TooLarge

        if not isinstance(error, CausalKitError):
            raise
        if isinstance(error, TooLarge):
            raise _Mistake(error.advised("--method {}") + _reached(error.result)) from None
        raise _Mistake(str(error)) from None


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """A warning is one line on standard error, without the place in the code that gave it."""
    from ..display.text import printable

    with warnings.catch_warnings():
        warnings.filterwarnings("always", module="click|causalkit", category=UserWarning)
        warnings.showwarning = lambda message, *_, **__: click.echo(
            f"Warning: {printable(message)}", err=True
        )
        yield


def _reached(result: Any) -> str:
    """What to say of the estimate on a TooLarge, which is too wide to print as an answer."""
    from ..display import text

    if not hasattr(result, "interval") or not len(result) or result.method == "exact":
        return ""
    spans = [(name, one.interval or (0, 0)) for name in result for one in text.beliefs(result, name).values()]
    name, widest = max(spans, key=lambda pair: pair[1][1] - pair[1][0])
    return f". Least certain so far: {name!r}, within {text.span(widest, 3)}"


class _App(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Numba's many objects live to the end. Sweeping them, as they are made and again at exit,
        # would take a third of a small query's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for job, names in JOBS.items():
            helps = (self.get_command(ctx, name).get_short_help_str(formatter.width) for name in names)
            with formatter.section(job):
                formatter.write_dl(
                    [(name.ljust(width), said) for name, said in zip(names, helps, strict=True)]
                )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise click.UsageError(f"no command {cmd_name!r}; choose from {', '.join(COMMANDS)}")
        module = importlib.import_module(f".{cmd_name.replace('-', '_')}", __name__)
        command: click.Command = module.command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _without_traceback():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _without_traceback(), _plain_warnings():
            return super().invoke(ctx)


@click.group("causalkit", cls=_App, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="causalkit")
def main() -> None:
    """Fault diagnosis with causality diagrams, feedback loops included.

    To try it in a browser, run: causalkit serve boiler
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may be in any script, the terminal not
