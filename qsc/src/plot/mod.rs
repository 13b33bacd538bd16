//! Pictures of tables.
//!
//! A [`Collector`] takes the rows of one table and keeps a bounded number of points. A [`Figure`] arranges what the
//! collectors have kept in panels, which `layout` turns into the shapes of an SVG or a PNG file. `pages` draws the same
//! figure in HTML.

pub mod axis;
mod bins;
mod collect;
pub mod figure;
mod font;
mod guess;
mod layout;
mod marks;
pub mod palette;
pub mod plan;
mod png;
mod shapes;
mod signals;
pub mod spectra;
mod svg;
mod table;
#[cfg(test)]
mod tests;
pub mod trace;
mod transform;
mod view;
mod words;

pub use collect::{ABSENT, Collected, Collector};
pub use figure::Figure;
pub use png::deflate;
pub use table::{Clock, Column, Kind, Table};
pub use view::{Bound, Transformed, View};

/// The pixels of a PNG file for each of the layout, so that it is sharp in print and on dense screens.
const DENSITY: f32 = 2.0;
const MOST_PIXELS: f32 = 5e7;

pub fn svg(figure: &Figure, size: Size) -> String {
    svg::document(&layout::scene(figure, size, 1.0))
}

/// Also returns the first character that the font lacks.
pub fn png(figure: &Figure, size: Size) -> Result<(Vec<u8>, Option<char>), String> {
    let scene = layout::scene(figure, size, DENSITY);
    match scene.width * scene.height * DENSITY * DENSITY <= MOST_PIXELS {
        true => Ok(png::picture(&scene, DENSITY)),
        false => {
            Err("the picture would have over 50 million pixels; give fewer --columns, or a smaller size"
                .into())
        }
    }
}

/// In the pixels of a web page.
#[derive(Clone, Copy)]
pub struct Size {
    pub width: u16,
    /// Of the chart of one panel. By default it depends on how many there are.
    pub panel_height: Option<u16>,
}

impl Size {
    pub fn chart_height(self, figure: &Figure) -> u16 {
        let panels = figure.sections.iter().flat_map(|section| &section.panels);
        let charts =
            panels.filter(|it| !matches!(it.body, figure::Body::Lanes(_)) && it.body.constant().is_none());
        self.panel_height.unwrap_or(match charts.count() {
            0 | 1 => 340,
            2 => 210,
            3 | 4 => 140,
            _ => 105,
        })
    }
}
