//! The colours of all pictures. Red is kept for alarms.

/// Red, green, blue and opacity.
pub type Colour = [u8; 4];

const fn opaque(rgb: u32) -> Colour {
    (rgb << 8 | 0xff).to_be_bytes()
}

pub const PAPER: Colour = opaque(0xffffff);
pub const INK: Colour = opaque(0x1a2230);
pub const FAINT: Colour = opaque(0x626d7e);
pub const GRID: Colour = opaque(0xe8ecf1);
pub const EDGE: Colour = opaque(0xb9c1cd);
pub const ALARM: Colour = opaque(0xcf2e3a);
/// Of a flag that is false, and of a gap.
pub const IDLE: Colour = opaque(0xe4e8ee);
const LINES: [u32; 10] =
    [0x2f6fdf, 0xe58a1f, 0x12998c, 0x8a5cd6, 0xd9569b, 0x3aa9d9, 0x8a9a2b, 0xa8714a, 0x27406b, 0x8994a5];
/// Evenly spaced colours of a spectrogram, which rise in lightness.
pub const HEAT: [Colour; 7] = [
    opaque(0x0b1030),
    opaque(0x2c2a7a),
    opaque(0x2b5f9e),
    opaque(0x1f958b),
    opaque(0x5cc263),
    opaque(0xd5e03a),
    opaque(0xfffbc8),
];

pub fn line(number: usize) -> Colour {
    opaque(LINES[number % LINES.len()])
}

pub fn faded([red, green, blue, _]: Colour, opacity: f32) -> Colour {
    [red, green, blue, (255.0 * opacity) as u8]
}

/// That of a level of a spectrogram.
pub fn heat(level: u8) -> Colour {
    let Some(level) = level.checked_sub(1) else { return PAPER };
    let place = f32::from(level) / 254.0 * (HEAT.len() - 1) as f32;
    let (below, above) = (HEAT[place as usize], HEAT[place.ceil() as usize]);
    std::array::from_fn(|part| {
        (f32::from(below[part]) + place.fract() * (f32::from(above[part]) - f32::from(below[part]))) as u8
    })
}

/// As CSS has it, without the opacity.
pub fn hex([red, green, blue, _]: Colour) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}
