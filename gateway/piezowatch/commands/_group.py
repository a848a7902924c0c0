"""A command line made of one module a command, each imported only when it is called."""

import importlib
import pkgutil

import click


class ModuleGroup(click.Group):
    """Serves the `command` of each public module in `package`, and prints bad input as one line."""

    def __init__(self, package: str, summary: str, input_errors: tuple[type[Exception], ...]) -> None:
        super().__init__(help=summary)
        self.package = package
        self.input_errors: tuple[type[Exception], ...] = (OSError, *input_errors)
        click.version_option(package_name="piezowatch")(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(importlib.import_module(self.package).__path__)
        return sorted(module.name for module in modules if not module.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{self.package}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on `| head`
        except self.input_errors as error:
            raise click.ClickException(str(error)) from error
