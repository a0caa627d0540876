"""Saved figures, as programs other than a browser read them."""

import io
import urllib.parse
import urllib.request
from xml.etree import ElementTree

import numpy as np
import pypdfium2
import resvg_py
from PIL import Image


def saved_by_tab(url, **parameters):
    """What a card's Save gets."""
    body = urllib.parse.urlencode(parameters).encode()
    request = urllib.request.Request(f"{url}data/plugin/transformer/api/figures/figure", body, {"X-TB-Export": "1"})
    with urllib.request.urlopen(request) as response:
        return response.read()


def svg_texts(content):
    return ["".join(text.itertext()) for text in ElementTree.fromstring(content).findall(".//{*}text")]


def rendered(content, form, dpi=200):
    """(y, x, RGBA). Nothing is put behind the figure, so a clear background stays clear."""
    if form == "pdf":
        image = pypdfium2.PdfDocument(content)[0].render(scale=dpi / 72, fill_color=(0, 0, 0, 0)).to_pil()
    elif form == "svg":
        image = Image.open(io.BytesIO(bytes(resvg_py.svg_to_bytes(svg_string=content.decode(), dpi=dpi))))
    else:
        image = Image.open(io.BytesIO(content))
    return np.asarray(image.convert("RGBA")).astype(int)
