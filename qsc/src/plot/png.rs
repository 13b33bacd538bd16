//! Paints a scene, and writes pixels as PNG.

use super::font;
use super::palette::{Colour, PAPER};
use super::shapes::{Anchor, Area, Scene, Shape};

/// In the format of zlib.
pub fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut packed = vec![0; zlib_rs::compress_bound(bytes.len())];
    let length = zlib_rs::compress_slice(&mut packed, bytes, zlib_rs::DeflateConfig::default()).0.len();
    packed.truncate(length);
    packed
}

/// The file of `pixels` in rows of `width`, without their opacity.
pub fn encode(width: usize, pixels: &[Colour]) -> Vec<u8> {
    const EIGHT_BITS_OF_RGB: [u8; 5] = [8, 2, 0, 0, 0];
    let mut rows = Vec::new();
    for row in pixels.chunks(width) {
        // No filter.
        rows.push(0);
        row.iter().for_each(|pixel| rows.extend_from_slice(&pixel[..3]));
    }
    let size = [width, pixels.len() / width].map(|length| (length as u32).to_be_bytes());
    let header = [size.as_flattened(), &EIGHT_BITS_OF_RGB].concat();
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for (name, body) in [(b"IHDR", header), (b"IDAT", deflate(&rows)), (b"IEND", Vec::new())] {
        let chunk = [&name[..], &body].concat();
        file.extend(
            [&(body.len() as u32).to_be_bytes()[..], &chunk, &crc32fast::hash(&chunk).to_be_bytes()].concat(),
        );
    }
    file
}

struct Canvas {
    width: usize,
    pixels: Vec<Colour>,
    /// How much of each pixel the lines that are being drawn cover, and the pixels where that is not 0.
    coverage: Vec<u8>,
    covered: Vec<usize>,
}

fn blend(pixel: &mut Colour, colour: Colour, share: f32) {
    let opacity = share * f32::from(colour[3]) / 255.0;
    for (own, new) in pixel.iter_mut().zip(&colour[..3]) {
        *own = (f32::from(*own) + opacity * (f32::from(*new) - f32::from(*own)) + 0.5) as u8;
    }
}

impl Canvas {
    /// The columns and the rows between two corners.
    fn within(&self, [left, top]: [f32; 2], [right, bottom]: [f32; 2]) -> [std::ops::Range<usize>; 2] {
        [
            left as usize..self.width.min(right as usize),
            top as usize..(self.pixels.len() / self.width).min(bottom as usize),
        ]
    }

    /// Its edges lie between pixels.
    fn fill(&mut self, area: Area, density: f32, colour: &dyn Fn([f32; 2]) -> Colour) {
        let corners = [[area.left, area.top], [area.right(), area.bottom()]];
        let [first, last] = corners.map(|corner| corner.map(|end| (end * density).round()));
        let [columns, rows] = self.within(first, last);
        let share = |at: usize, side: usize| (at as f32 + 0.5 - first[side]) / (last[side] - first[side]);
        for row in rows {
            for column in columns.clone() {
                blend(
                    &mut self.pixels[row * self.width + column],
                    colour([share(column, 0), share(row, 1)]),
                    1.0,
                );
            }
        }
    }

    /// Covers all that is within `radius` of the line between two points.
    fn cover(&mut self, [x, y]: [f32; 2], to: [f32; 2], radius: f32) {
        let ([across, down], reach) = ([to[0] - x, to[1] - y], radius + 1.5);
        let square = (across * across + down * down).max(1e-9);
        let [columns, rows] = self.within(
            [x.min(to[0]) - reach, y.min(to[1]) - reach],
            [x.max(to[0]) + reach, y.max(to[1]) + reach],
        );
        for row in rows {
            for (column, index) in columns.clone().zip(row * self.width + columns.start..) {
                let [right, below] = [column as f32 + 0.5 - x, row as f32 + 0.5 - y];
                let along = ((right * across + below * down) / square).clamp(0.0, 1.0);
                let distance = ((right - along * across).powi(2) + (below - along * down).powi(2)).sqrt();
                let share = (255.0 * (radius + 0.5 - distance)) as u8;
                if share > self.coverage[index] {
                    self.covered.extend((self.coverage[index] == 0).then_some(index));
                    self.coverage[index] = share;
                }
            }
        }
    }

    fn draw(&mut self, shape: &Shape, density: f32) {
        let dense = |point: [f32; 2]| point.map(|end| end * density);
        match *shape {
            Shape::Rectangle(area, colour) => self.fill(area, density, &|_| colour),
            Shape::Image(area, width, ref pixels) => self.fill(area, density, &|[x, y]| {
                pixels[(y * (pixels.len() / width) as f32) as usize * width + (x * width as f32) as usize]
            }),
            Shape::Lines(ref lines, width, colour) => {
                for line in lines {
                    for (index, &point) in line.iter().enumerate() {
                        self.cover(dense(line[index.saturating_sub(1)]), dense(point), width * density / 2.0);
                    }
                }
                for index in self.covered.drain(..) {
                    blend(
                        &mut self.pixels[index],
                        colour,
                        f32::from(std::mem::take(&mut self.coverage[index])) / 255.0,
                    );
                }
            }
            Shape::Text(ref pieces, [x, y], anchor) => {
                let width: f32 = pieces.iter().map(|(text, pen)| pen.width(text)).sum();
                let mut x = match anchor {
                    Anchor::Start => x,
                    Anchor::Middle => x - width / 2.0,
                    Anchor::End => x - width,
                };
                for (c, pen) in pieces.iter().flat_map(|(text, pen)| text.chars().map(move |c| (c, pen))) {
                    font::draw(
                        c,
                        pen.is_bold,
                        pen.size * density,
                        dense([x, y.round()]),
                        &mut |x, y, share| {
                            let is_within = share > 0.002 && (0..self.width as i32).contains(&x) && y >= 0;
                            let pixel =
                                is_within.then(|| self.pixels.get_mut(y as usize * self.width + x as usize));
                            pixel.flatten().into_iter().for_each(|pixel| blend(pixel, pen.colour, share));
                        },
                    );
                    x += pen.width(c.encode_utf8(&mut [0; 4]));
                }
            }
        }
    }
}

/// Also returns the first character that the font lacks.
pub fn picture(scene: &Scene, density: f32) -> (Vec<u8>, Option<char>) {
    let [width, height] = [scene.width, scene.height].map(|length| (length * density) as usize);
    let (pixels, coverage) = (vec![PAPER; width * height], vec![0; width * height]);
    let mut canvas = Canvas { width, pixels, coverage, covered: Vec::new() };
    scene.shapes.iter().for_each(|shape| canvas.draw(shape, density));
    let pieces = scene
        .shapes
        .iter()
        .flat_map(|shape| if let Shape::Text(pieces, ..) = shape { &pieces[..] } else { &[] });
    (encode(width, &canvas.pixels), pieces.flat_map(|(text, _)| text.chars()).find(|&c| !font::has(c)))
}
