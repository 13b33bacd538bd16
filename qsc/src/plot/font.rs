//! The font that `qsc` carries: the widths of text, and the pixels of its characters.

use std::sync::LazyLock;

use ab_glyph_rasterizer::{Point, Rasterizer, point};
use ttf_parser::{Face, GlyphId, OutlineBuilder};

static FACES: LazyLock<[Face; 2]> = LazyLock::new(|| {
    let regular: &[u8] = include_bytes!("../../templates/pages/vendor/inter/Inter-Regular.otf");
    let bold: &[u8] = include_bytes!("../../templates/pages/vendor/inter/Inter-SemiBold.otf");
    [regular, bold].map(|bytes| Face::parse(bytes, 0).expect("the font is tested"))
});

pub fn has(c: char) -> bool {
    FACES[0].glyph_index(c).is_some()
}

/// In units of the font's size. A character that it lacks counts as a square, as those of East Asia are.
pub fn width(text: &str, is_bold: bool) -> f32 {
    let face = &FACES[usize::from(is_bold)];
    let advance =
        |c| Some(f32::from(face.glyph_hor_advance(face.glyph_index(c)?)?) / f32::from(face.units_per_em()));
    text.chars().map(|c| advance(c).unwrap_or(1.0)).sum()
}

struct Outline {
    rasterizer: Rasterizer,
    scale: f32,
    origin: Point,
    start: Point,
    latest: Point,
}

impl Outline {
    fn place(&self, x: f32, y: f32) -> Point {
        point(self.origin.x + x * self.scale, self.origin.y - y * self.scale)
    }

    /// Returns where it was, and where it is now.
    fn go(&mut self, x: f32, y: f32) -> (Point, Point) {
        let to = self.place(x, y);
        (std::mem::replace(&mut self.latest, to), to)
    }
}

impl OutlineBuilder for Outline {
    fn move_to(&mut self, x: f32, y: f32) {
        self.start = self.go(x, y).1;
    }

    fn line_to(&mut self, x: f32, y: f32) {
        let (from, to) = self.go(x, y);
        self.rasterizer.draw_line(from, to);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        let (control, (from, to)) = (self.place(x1, y1), self.go(x, y));
        self.rasterizer.draw_quad(from, control, to);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        let (first, second, (from, to)) = (self.place(x1, y1), self.place(x2, y2), self.go(x, y));
        self.rasterizer.draw_cubic(from, first, second, to);
    }

    fn close(&mut self) {
        self.rasterizer.draw_line(self.latest, self.start);
    }
}

/// Gives `cover` each pixel near the character whose baseline begins at that place, and how much of it is covered.
pub fn draw(c: char, is_bold: bool, size: f32, [x, y]: [f32; 2], cover: &mut dyn FnMut(i32, i32, f32)) {
    // Every glyph lies within a square of three times the size.
    let (face, corner, side) =
        (&FACES[usize::from(is_bold)], [x - size, y - 2.0 * size].map(f32::floor), 3.0 * size);
    let (origin, scale) = (point(x - corner[0], y - corner[1]), size / f32::from(face.units_per_em()));
    let rasterizer = Rasterizer::new(side as usize, side as usize);
    let mut outline = Outline { rasterizer, scale, origin, start: origin, latest: origin };
    face.outline_glyph(face.glyph_index(c).unwrap_or(GlyphId(0)), &mut outline);
    let [left, top] = corner.map(|end| end as i32);
    outline
        .rasterizer
        .for_each_pixel_2d(|x, y, share| cover(left + x as i32, top + y as i32, share.min(1.0)));
}
