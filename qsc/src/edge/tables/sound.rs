//! WAV files.

use std::time::Duration;

use qsc_core::{Grid, Ticks};
use qsc_formats::wav::frames::{Frames, SampleLayout, is_wav};
use qsc_formats::{Input, Next};

use super::{Failure, Request, Tables};
use crate::init::line::about;
use crate::plan::Class;
use crate::plot::{Clock, Collector, Column, Kind, Table};

fn read_frames(frames: &mut Frames, ticks: &mut Ticks, collector: &mut Collector) -> Result<(), Failure> {
    let mut row = vec![0.0; frames.shape.channels];
    loop {
        let SampleLayout { encoding, channels, frame_bytes, .. } = frames.shape;
        let take = |frame: &[u8]| {
            let samples = frame.chunks(frame_bytes / channels);
            row.iter_mut().zip(samples).for_each(|(value, bytes)| *value = encoding.sample(bytes));
            collector.row(ticks.take().0, &row);
        };
        if frames.next(Duration::MAX, take)? == Next::End {
            return Ok(());
        }
    }
}

fn open(mut input: Input) -> Result<Frames, Failure> {
    let file = input.name();
    let frames = is_wav(&mut input)
        .and_then(|is| if is { Frames::open(input) } else { Err("it is no WAV file".into()) });
    frames.map_err(|why| about(file, why))
}

pub fn read(name: &str, input: Input, request: &Request) -> Result<Tables, Failure> {
    let mut frames = open(input)?;
    let (SampleLayout { rate, channels, .. }, mut warnings) = (frames.shape, Vec::new());
    let column = |channel| Column {
        class: Some(Class::Continuous),
        ..Column::new(&format!("ch{channel}"), Kind::Float)
    };
    let table = Table::new(name, (0..channels).map(column).collect(), Clock::Seconds);
    let (mut collector, mut ticks) = (request.collector(table, 1)?, Grid::new(rate, 1).ticks(0));
    loop {
        let file = frames.input.name();
        if (frames.shape.rate, frames.shape.channels) != (rate, channels) {
            return Err(about(file, "it has another rate or other channels than the first file".into()));
        }
        read_frames(&mut frames, &mut ticks, &mut collector).map_err(|why| about(file, why))?;
        warnings.extend(frames.note.take().map(|note| about(file, note)));
        match frames.input.following() {
            Some(input) => frames = open(input)?,
            None => return Ok(Tables { all: vec![collector.finish()?], warnings }),
        }
    }
}
