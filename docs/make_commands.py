"""Write commands.md from the commands' own help."""

from pathlib import Path

import click

from lexstore.cli import cli

INTRODUCTION = """# Commands

This page is each command's `--help`. Results go to stdout as a table, or with `--json` or `--csv` at full
precision. Progress and warnings go to stderr. An error gives a line or two and a non-zero exit status.
In CSV, text that a spreadsheet would run as a formula has an apostrophe in front; JSON is exact.
Both are UTF-8 with no byte order mark: in Excel, open a CSV file through Data, From Text/CSV.

To complete commands, options, files and models, add one line to your shell's start-up file:

```sh
eval "$(_LEXSTORE_COMPLETE=bash_source lexstore)"     # or zsh_source; for fish, pipe fish_source to source
```
"""


def render_page() -> str:
    """Return the Markdown text of commands.md."""
    root_context = click.Context(cli, info_name="lexstore", terminal_width=100)
    sections = [INTRODUCTION]
    for name in cli.list_commands(root_context):
        text = click.Context(cli.get_command(root_context, name), root_context, name).get_help()
        sections.append(f"## {name}\n\n```text\n{text}\n```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(render_page(), encoding="utf-8")
