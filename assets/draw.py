"""Draws the example media in this folder: `python assets/draw.py`."""

import io
import math
import random
from pathlib import Path

import av
import matplotlib
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

FOLDER = Path(__file__).parent
FONTS = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
INK, PAPER = "#22252b", "#fbfaf5"
SHAPES = {"circle": "#e76f51", "square": "#2a9d8f", "triangle": "#e9b949"}


def font(size, name="DejaVuSans"):
    return ImageFont.truetype(FONTS / f"{name}.ttf", size)


def chart():
    figure = Figure(figsize=(8, 6), dpi=200, layout="tight")
    axes = figure.subplots()
    months = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug"]
    rides = [18, 21, 34, 47, 62, 78, 91, 84]
    colours = ["#e76f51" if count == max(rides) else "#2a9d8f" for count in rides]
    axes.bar_label(axes.bar(months, rides, color=colours), padding=3, fontsize=14)
    axes.set_title("Bike rides a month, in thousands", fontsize=19, fontweight="bold", pad=14)
    figure.get_layout_engine().set(pad=4)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=14)
    file = io.BytesIO()
    figure.savefig(file)
    return Image.open(file)


def receipt():
    image = Image.new("RGB", (1500, 2600), PAPER)
    draw = ImageDraw.Draw(image)
    items = {"Rye bread": 3.80, "Oat milk 1 l": 2.15, "Apples 1.2 kg": 3.42, "Coffee beans": 11.90, "Olive oil": 8.75}
    items |= {"Tomatoes": 2.60, "Dark chocolate": 2.95, "Basil": 1.49, "Lemons": 1.80, "Pasta": 1.64}
    draw.text((750, 190), "CORNER MARKET", INK, font(120, "DejaVuSansMono-Bold"), "mm")
    draw.text((750, 320), "Till 3 · 14 May · 17:42", INK, font(52, "DejaVuSansMono"), "mm")
    for line, (name, price) in enumerate([*items.items(), ("TOTAL", sum(items.values()))]):
        last = line == len(items)
        top, face = 520 + 130 * line + 70 * last, font(72, "DejaVuSansMono-Bold" if last else "DejaVuSansMono")
        draw.text((130, top), name, INK, face)
        draw.text((1370, top), f"{price:.2f}", INK, face, "ra")
    draw.line((130, 1840, 1370, 1840), INK, 5)
    for line, size in enumerate((36, 26, 19, 14, 10)):
        words = "Returns are accepted within 28 days. Quote code K7-4419."
        draw.text((750, 2150 + 70 * line), words, INK, font(size, "DejaVuSansMono"), "mm")
    return image


def panorama():
    width, height = 4200, 900
    image = Image.new("RGB", (width, height), "#fde3bd")
    draw = ImageDraw.Draw(image)
    draw.ellipse((3050, 130, 3310, 390), "#f6a04d")
    chance = random.Random(4)
    for layer, colour in enumerate(("#c9b3c4", "#8f8fb5", "#56698f", "#2d4a5e")):
        waves = [(chance.uniform(0, 7), 420 / step, 70 / step) for step in (1, 2.3, 5.1, 11)]
        ridge = [
            (x, 370 + 130 * layer + sum(size * math.sin(phase + x / length) for phase, length, size in waves))
            for x in range(0, width + 1, 10)
        ]
        draw.polygon([*ridge, (width, height), (0, height)], colour)
    for x, y in ((520, 170), (900, 250), (1900, 140)):
        draw.line((x - 30, y + 35, x, y + 95, x + 30, y + 35), INK, 3)
        draw.ellipse((x - 45, y - 50, x + 45, y + 55), "#d1495b")
        draw.rectangle((x - 11, y + 88, x + 11, y + 106), INK)
    return image


def screen():
    image = Image.new("RGB", (1280, 800), PAPER)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 1280, 130), INK)
    draw.text((130, 65), "Settings", PAPER, font(54, "DejaVuSans-Bold"), "lm")
    for y, name in ((260, "Dark mode"), (380, "Notifications"), (500, "Volume")):
        draw.text((130, y), name, INK, font(42), "lm")
    for y, colour, knob in ((260, "#b8bcc4", 1058), (380, SHAPES["square"], 1118)):
        draw.rounded_rectangle((1024, y - 34, 1152, y + 34), 34, colour)
        draw.ellipse((knob - 26, y - 26, knob + 26, y + 26), "white")
    draw.rounded_rectangle((480, 492, 1152, 508), 8, "#b8bcc4")
    draw.ellipse((612, 472, 668, 528), SHAPES["square"])
    draw.rounded_rectangle((930, 640, 1152, 730), 16, SHAPES["square"])
    draw.text((1041, 685), "Save", "white", font(42, "DejaVuSans-Bold"), "mm")
    return image


def shape(name):
    image = Image.new("RGB", (1024, 768), "#eef1f4")
    sides = {"circle": 120, "square": 4, "triangle": 3}[name]
    ImageDraw.Draw(image).regular_polygon((512, 400, 290), sides, fill=SHAPES[name])
    return image


def clip(path, frames=180, fps=30):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=fps, options={"crf": "28", "g": "30"})
        stream.width, stream.height, stream.pix_fmt = 640, 360, "yuv420p"
        for number in range(frames):
            image = Image.new("RGB", (640, 360), "#1d3143")
            draw = ImageDraw.Draw(image)
            x, y = 50 + 540 * number / frames, 300 - 90 * abs(math.sin(3 * math.pi * number / frames))
            draw.ellipse((x - 30, y - 30, x + 30, y + 30), SHAPES["circle"])
            draw.rectangle((0, 330, 640, 360), SHAPES["square"])
            draw.text((320, 100), f"{number:03}", "white", font(130, "DejaVuSansMono-Bold"), "mm")
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())


def main():
    pictures = {"chart": chart(), "receipt": receipt(), "panorama": panorama(), "screen": screen()}
    pictures |= {name: shape(name) for name in SHAPES}
    for name, image in pictures.items():
        image.convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(FOLDER / f"{name}.png", optimize=True)
    clip(FOLDER / "clip.mp4")


if __name__ == "__main__":
    main()
