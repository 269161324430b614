"""Write the figures' font: the Latin, Greek and common signs of Matplotlib's DejaVu Sans."""

import shutil
from pathlib import Path

import matplotlib
from fontTools import subset
from fontTools.ttLib import TTFont

SOURCE = Path(matplotlib.get_data_path(), "fonts/ttf")
TARGET = Path(__file__).parents[1] / "skillgeo/report/fonts"
CHARACTERS = "20-7e,a0-ff,391-3c9,2010-2026,2190-2193,2212,221e,2248,2264-2265"
# By their number in the font's table: forms of its name, and of its style.
NAMES = dict.fromkeys((1, 3, 4, 16), "Skillgeo Sans") | {6: "SkillgeoSans"}
NAMES |= dict.fromkeys((2, 17), "Regular")

if __name__ == "__main__":
    font = TTFont(SOURCE / "DejaVuSans.ttf", recalcTimestamp=False)
    options = subset.Options(layout_features=["kern"], legacy_kern=True, notdef_outline=True)
    options.drop_tables += ["FFTM", "MATH"]
    cutter = subset.Subsetter(options)
    cutter.populate(unicodes=subset.parse_unicodes(CHARACTERS))
    cutter.subset(font)
    for record in font["name"].names:
        record.string = NAMES.get(record.nameID, record.string)
    font["OS/2"].usWeightClass = 400
    TARGET.mkdir(exist_ok=True)
    font.save(TARGET / "sans.ttf")
    shutil.copyfile(SOURCE / "LICENSE_DEJAVU", TARGET / "LICENSE")
