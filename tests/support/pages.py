"""Open a shared page as its reader would, and unpack all that its file holds."""

import base64
import html
import re
import zlib

from tests.support.panels import Panels


class SharedPage(Panels):
    """A page from a file, with the network off, or else one in a `frame` that is open already."""

    def __init__(self, page, file=None, frame=None):
        self.page = page
        self.frame = frame or page
        self.requests = []
        if file:
            page.context.set_offline(True)
            page.goto(file.as_uri())
            page.on("request", lambda request: request.url.startswith("data:") or self.requests.append(request.url))
        self.settle()


def unpacked(document):
    """The document with each compressed part in its place, and with no escapes left to hide a text."""

    def inflate(found):
        return f"{found[1]}{zlib.decompress(base64.b64decode(found[2])).decode(errors='replace')}"

    plain = re.sub(r'(<script type="text/plain"[^>]*>)([^<]*)', inflate, document)
    assert not re.search(r"(?![0-9a-f]{99})[A-Za-z0-9+/]{400}", plain), "base64 is left"  # d3's colours are in hex
    return html.unescape(re.sub(r"\\u([0-9a-f]{4})", lambda found: chr(int(found[1], 16)), plain))
