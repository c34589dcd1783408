"""How every command starts and ends: errors become one message and an exit code."""

import errno
import shlex
import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from hgss_tune.cli.stopping import Stopped
from hgss_tune.errors import InputError, RunError


def new_app() -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def run(app: typer.Typer, arguments: Sequence[str] | None = None) -> NoReturn:
    try:
        app(arguments)
    except InputError as error:
        _fail(error, 2)
    except RunError as error:
        _fail(error, 1)
    except (NotADirectoryError, FileExistsError) as error:
        _fail(f"A file stands where a folder is needed: {error.filename}", 2)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES):
            raise
        _fail(f"{error}. Nothing that was finished is lost: mend that, and run this again.", 1)
    except MemoryError:
        _fail("There is not enough memory for this. Nothing that was finished is lost.", 1)
    except Stopped as stop:
        sys.exit(stop.exit_code)
    sys.exit(0)


def resume_advice() -> str:
    python = ["python"] * sys.argv[0].endswith(".py")  # an installed command needs none
    command = shlex.join([*python, *sys.orig_argv[1:]])
    return f"Finished work is saved. To resume, run the same command again:\n  {command}"


def _fail(message: object, exit_code: int) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(exit_code)
