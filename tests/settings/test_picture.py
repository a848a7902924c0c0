import io

import pytest
from PIL import Image

from piezowatch.errors import InputError
from piezowatch.settings.picture import read_picture


def svg(inside="", size='viewBox="0 0 120 30"'):
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" xmlns:x="http://www.w3.org/1999/xlink" {size}>{inside}</svg>'.encode()
    )


def raster(form, **options):
    Image.effect_noise((120, 30), 50).save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return raster("JPEG", exif=exif)


GOOD = {
    "plan.svg": (svg('<path id="p"/><use x:href="#p"/>'), "image/svg+xml", 4),
    "PLAN.SVG": (b"\xef\xbb\xbf" + svg(size='width="120mm" height="30mm"'), "image/svg+xml", 4),
    "plan.png": (raster("PNG"), "image/png", 4),
    "misnamed.png": (raster("JPEG"), "image/jpeg", 4),
    "phone.jpg": (turned(), "image/jpeg", 0.25),
}
BAD = {
    "script.svg": (svg("<script>alert(1)</script>"), "script"),
    "handler.svg": (svg('<g ONLOAD="alert(1)"/>'), "script"),
    "link.svg": (svg('<a x:href="java&#10;script:alert(1)"/>'), "script"),
    "linked.svg": (svg('<image x:href="scan.png"/>'), "another file"),
    "sizeless.svg": (svg(size='width="100%"'), "no size"),
    "cut.svg": (svg()[:-3], "not an SVG"),
    "page.svg": (b"<html/>", "not an SVG"),
    "cut.png": (raster("PNG")[:900], "not a whole PNG"),
    "plan.pdf": (b"%PDF-1.7", "PNG or JPEG"),
    "huge.svg": (svg(" " * (5 << 20)), "5 MiB"),
}


@pytest.mark.parametrize("name", GOOD)
def test_a_drawing_is_read_as_a_browser_will_show_it(tmp_path, name):
    (tmp_path / name).write_bytes(GOOD[name][0])
    picture = read_picture(tmp_path / name)
    assert (picture.content, picture.media_type, picture.aspect) == GOOD[name]


@pytest.mark.parametrize("name", BAD)
def test_a_bad_one_is_named(tmp_path, name):
    content, cause = BAD[name]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_picture(tmp_path / name)
