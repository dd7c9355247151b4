"""Results as Markdown and as a chart. Tables go to stdout; progress and failures go to stderr."""

import click
import pygal
from pygal.style import Style
from tabulate import tabulate


class Failures:
    """What gave no figure. The other runs go on, and the command fails at the end."""

    def __init__(self):
        self.names = []

    def add(self, name, error):
        self.names.append(name)
        click.secho(f"{name} failed: {error}", err=True, fg="red")


def table(title, headers, rows, notes=()):
    if rows:
        align = ["left", *["right"] * (len(headers) - 1)]
        body = tabulate(rows, headers, tablefmt="pipe", disable_numparse=True, colalign=align)
        click.echo(f"\n### {title}\n\n{body}\n")
        for note in notes:
            click.echo(f"- {note}")


def ratio(result, base, figure):
    return f"{result[figure] / base[figure]:.2f}x" if base and base[figure] else ""


def cpu_by_role(result):
    roles = ("redis", "ingest", "worker", "dispatcher")
    return ", ".join(f"{role} {result[role]:,.0f}" for role in roles if role in result)


def without_scripts(svg):
    definitions = svg.find("defs")
    for script in definitions.findall("script"):
        definitions.remove(script)
    return svg


def chart(results, path):
    style = Style(
        background="white",
        plot_background="white",
        colors=["#2a6fdb"],
        opacity=1,
        font_family="sans-serif",
        label_font_size=13,
        major_label_font_size=13,
        value_font_size=13,
        value_colors=["white"],
    )
    bars = pygal.HorizontalBar(
        title="Updates echoed a second",
        style=style,
        width=720,
        height=90 + 36 * len(results),
        js=[],
        no_prefix=True,
        show_legend=False,
        print_values=True,
        max_scale=6,
        value_formatter="{:,.0f}".format,
    )
    bars.uuid = "performance"  # or every run writes a new random one into the file
    bars.add_xml_filter(without_scripts)
    bars.x_labels = sorted(results, key=lambda name: results[name]["rate"])
    bars.add("", [round(results[name]["rate"]) for name in bars.x_labels])
    path.parent.mkdir(parents=True, exist_ok=True)
    bars.render_to_file(path)
