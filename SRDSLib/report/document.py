"""A report as files: one page that opens offline, and its figures at print size."""

import base64
import hashlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from SRDSLib.io.files import numbered_apart
from SRDSLib.version import __version__
from SRDSLib.workflows.saving import REPORT, new_path

DPI = 300
PIXELS_PER_MM = DPI / 25.4
PAGE_WIDTH = round(180 * PIXELS_PER_MM)  # a journal's two columns
_RUN_LENGTH = 3  # zlib's strategy: on shaded surfaces it is both the fastest and the smallest

_ENVIRONMENT = Environment(
    loader=PackageLoader("SRDSLib.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True, eq=False)
class Illustration:
    """A figure at print size: its file's `name`, and its `heading` and `caption` on the page."""

    name: str
    heading: str
    caption: str
    image: Image.Image


@dataclass(frozen=True, eq=False)
class Report:
    """A `template` of templates/, its `values`, its figures in order, and its viewer's data."""

    template: str
    values: Mapping[str, Any]
    figures: Sequence[Illustration] = ()
    viewer: Mapping[str, Any] | None = None

    def write(self, folder: Path) -> None:
        """Write report.html and figures/NAME.png. All that is put into the page is escaped."""
        embedded, names = [], numbered_apart([figure.name for figure in self.figures])
        for name, figure in zip(names, self.figures, strict=True):
            stream, image = io.BytesIO(), figure.image
            image.save(stream, "png", dpi=(DPI, DPI), compress_level=1, compress_type=_RUN_LENGTH)
            new_path(folder / "figures", f"{name}.png").write_bytes(stream.getvalue())
            shown = {"data": as_base64(stream.getvalue()), "share": image.width / PAGE_WIDTH}
            embedded.append(vars(figure) | shown | {"name": name})
        scripts = _scripts() if self.viewer else []
        page = _ENVIRONMENT.get_template(self.template).stream(
            self.values,
            version=__version__,
            figures=embedded,
            viewer=self.viewer,
            scripts=scripts,
            hashes=[as_base64(hashlib.sha256(script.encode()).digest()) for script in scripts],
        )
        page.dump(str(folder / REPORT), encoding="utf-8", errors="replace")


def as_base64(data: bytes) -> str:
    return base64.b64encode(data).decode("ascii")


def _scripts() -> list[str]:
    """The only scripts that the page's content security policy lets run."""
    library = files("plotly") / "package_data" / "plotly.min.js"
    ours = files("SRDSLib.report") / "templates" / "viewer.js"
    return [script.read_text(encoding="utf-8") for script in (library, ours)]


def _figure(value: object) -> str:
    """A number with the digits that a reader needs."""
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() or abs(value) >= 100:
        return f"{value:.0f}"
    return f"{value:.2g}" if abs(value) < 0.1 else f"{value:.2f}"


_ENVIRONMENT.filters["figure"] = _figure
