//! What SVG and PNG both draw. Lengths are the pixels of a web page, from the top left.

use super::font;
use super::palette::Colour;
use crate::diagnostic::printable;

#[derive(Clone, Copy, Debug)]
pub struct Area {
    pub left: f32,
    pub top: f32,
    pub width: f32,
    pub height: f32,
}

impl Area {
    pub fn right(self) -> f32 {
        self.left + self.width
    }

    pub fn bottom(self) -> f32 {
        self.top + self.height
    }

    pub fn x(self, share: f64) -> f32 {
        self.left + self.width * share.clamp(0.0, 1.0) as f32
    }

    pub fn y(self, share: f64) -> f32 {
        self.bottom() - self.height * share as f32
    }

    /// The part of it between two shares of its width, which is never too narrow to be seen.
    pub fn between(self, [from, to]: [f64; 2]) -> Self {
        let width = (self.x(to) - self.x(from)).max(1.0);
        Self { left: self.x(from).min(self.right() - width), width, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Pen {
    pub size: f32,
    pub is_bold: bool,
    pub colour: Colour,
}

impl Pen {
    pub fn width(self, text: &str) -> f32 {
        font::width(text, self.is_bold) * self.size
    }

    /// `text` on one line, and cut short if it is wider than `most`.
    pub fn fitted(self, text: &str, most: f32) -> String {
        let text: String = printable(text).chars().take(1000).collect();
        if self.width(&text) <= most {
            return text;
        }
        let mut left = most - self.width("…");
        let fits = |c: &char| {
            left -= self.width(c.encode_utf8(&mut [0; 4]));
            left >= 0.0
        };
        text.chars().take_while(fits).chain(['…']).collect()
    }
}

pub enum Shape {
    Rectangle(Area, Colour),
    /// Lines of that width through each list of points. A single point is a dot.
    Lines(Vec<Vec<[f32; 2]>>, f32, Colour),
    /// Pieces of text that follow each other, on a baseline.
    Text(Vec<(String, Pen)>, [f32; 2], Anchor),
    /// So many pixels in each row, from the top.
    Image(Area, usize, Vec<Colour>),
}

pub struct Scene {
    pub title: String,
    pub width: f32,
    pub height: f32,
    pub shapes: Vec<Shape>,
}
