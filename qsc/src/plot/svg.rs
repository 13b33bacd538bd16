//! A scene as SVG. It has no script and no link, and its text stays text.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::palette::{Colour, hex};
use super::png;
use super::shapes::{Anchor, Area, Pen, Scene, Shape};
use crate::diagnostic::printable;

/// XML has no way to write the last two characters of the plane.
fn escaped(text: &str) -> String {
    let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn paint(property: &str, colour: Colour) -> String {
    let opacity =
        (colour[3] < 255).then(|| format!(r#" {property}-opacity="{:.2}""#, f32::from(colour[3]) / 255.0));
    format!(r#"{property}="{}"{}"#, hex(colour), opacity.unwrap_or_default())
}

fn place(Area { left, top, width, height }: Area) -> String {
    format!(r#"x="{left:.1}" y="{top:.1}" width="{width:.1}" height="{height:.1}""#)
}

fn path(lines: &[Vec<[f32; 2]>]) -> String {
    let mut path = String::new();
    for line in lines {
        for (index, [x, y]) in line.iter().enumerate() {
            let _ = write!(path, "{}{x:.1},{y:.1}", if index == 0 { 'M' } else { ' ' });
        }
        path += if line.len() == 1 { "h0" } else { "" };
    }
    path
}

fn element(shape: &Shape) -> String {
    match shape {
        &Shape::Rectangle(area, colour) => format!("<rect {} {}/>", place(area), paint("fill", colour)),
        &Shape::Lines(ref lines, width, colour) => {
            format!(
                r#"<path fill="none" {} stroke-width="{width}" d="{}"/>"#,
                paint("stroke", colour),
                path(lines)
            )
        }
        Shape::Text(pieces, [x, y], anchor) => {
            let piece = |(text, Pen { size, is_bold, colour }): &(String, Pen)| {
                let weight = if *is_bold { r#" font-weight="600""# } else { "" };
                format!(
                    r#"<tspan font-size="{size}"{weight} {}>{}</tspan>"#,
                    paint("fill", *colour),
                    escaped(text)
                )
            };
            let anchor = match anchor {
                Anchor::Start => "",
                Anchor::Middle => r#" text-anchor="middle""#,
                Anchor::End => r#" text-anchor="end""#,
            };
            format!(
                r#"<text x="{x:.1}" y="{y:.0}"{anchor}>{}</text>"#,
                String::from_iter(pieces.iter().map(piece))
            )
        }
        &Shape::Image(area, width, ref pixels) => format!(
            r#"<image {} preserveAspectRatio="none" xlink:href="data:image/png;base64,{}"/>"#,
            place(area),
            BASE64_STANDARD.encode(png::encode(width, pixels))
        ),
    }
}

pub fn document(Scene { title, width, height, shapes }: &Scene) -> String {
    let elements = String::from_iter(shapes.iter().map(|shape| element(shape) + "\n"));
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" role="img"
 width="{width}" height="{height}" viewBox="0 0 {width} {height}" xml:space="preserve"
 font-family="Inter, Helvetica, Arial, sans-serif" stroke-linecap="round" stroke-linejoin="round">
<title>{}</title>
<rect width="{width}" height="{height}" fill="#ffffff"/>
{elements}</svg>
"##,
        escaped(title)
    )
}
