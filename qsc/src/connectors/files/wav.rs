//! WAV: the channels of a source, and what a sink asks of its stream.

use super::{FileSource, SourceFormat};
use crate::connectors::prelude::*;
use crate::diagnostic::Diagnostic;
use crate::plan::columns::is_on_arrival;
use crate::plan::table::name_of;

pub const SINK_KEYS: &[&str] = &["sample_format", "full_scale"];

pub fn source(source: &SourceTable) -> Result<Reading> {
    if !is_on_arrival(source.table) {
        source.table.refuse(&["time"], "a WAV file")?;
    }
    let channel = |(position, column): (usize, &ColumnTable)| {
        column.check_holds_audio()?;
        let channel = column.table.optional("channel", Value::position)?;
        Ok(Origin::Channel(channel.map_or(position, |channel| channel as usize)))
    };
    let origins = source.columns.iter().enumerate().map(channel).collect::<Result<_>>()?;
    FileSource::parse(source.table, SourceFormat::Wav, origins)
}

#[derive(Clone, Copy, Debug)]
pub struct Wav {
    samples: SampleFormat,
    full_scale: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SampleFormat {
    I16,
    I24,
    I32,
    F32,
    F64,
}

impl SampleFormat {
    const NAMES: [(&str, Self); 5] =
        [("f32", Self::F32), ("f64", Self::F64), ("i16", Self::I16), ("i24", Self::I24), ("i32", Self::I32)];

    fn name(self) -> &'static str {
        name_of(&Self::NAMES, self)
    }

    fn bytes(self) -> u64 {
        match self {
            Self::I16 => 2,
            Self::I24 => 3,
            Self::I32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

impl Wav {
    pub fn parse(table: &Table) -> Result<Self> {
        let positive = |value: &Value| {
            let scale = Some(value.real()?).filter(|&scale| scale > 0.0);
            scale
                .ok_or_else(|| value.expected("above zero").fix("write the largest magnitude that can occur"))
        };
        let samples = table.optional("sample_format", |value| value.choice(&SampleFormat::NAMES))?;
        Ok(Self {
            samples: samples.unwrap_or(SampleFormat::F32),
            full_scale: table.optional("full_scale", positive)?.unwrap_or(1.0),
        })
    }

    /// All that two executables have to agree on, for one to go on in the other's file.
    pub fn layout(self, rate: Rate) -> String {
        format!("wav {} {} {}", rate.terms().0, self.samples.name(), self.full_scale)
    }

    pub fn code(self, rate: Rate) -> TokenStream {
        let (hertz, samples) = (number(rate.terms().0), ident(&self.samples.name().to_uppercase()));
        let samples = quote!(qsc_formats::wav::SampleFormat::#samples);
        let full_scale = float(self.full_scale, "");
        quote!(qsc_formats::wav::WavFormat { hertz: #hertz, samples: #samples, full_scale: #full_scale })
    }

    /// `from` names the `input`.
    pub fn check(self, from: &Name, input: &Node, query: &mut Query) -> Result<()> {
        let (at, name, columns) = (&from.at, &from.value, &input.schema.0);
        if let Some(column) = columns.iter().find(|column| matches!(column.ty, Type::Text(_))) {
            return Err(error!(at, "a WAV file cannot hold the text column `{}`", column.name)
                .fix("put a stream before the sink that has a `select` of the other columns"));
        }
        let (is_continuous, (tuples, seconds)) = (input.schema.has(Class::Continuous), input.rate.terms());
        let is_clocked = query.is_clocked(input);
        if !is_clocked && !is_continuous {
            return Err(error!(at, "the rows of `{name}` come at no fixed rate")
                .note("a WAV file has no timestamps: the place of a frame says its time")
                .fix("write it with kind = \"csv\", or `aggregate` it over windows first"));
        }
        let resample =
            format!("put a stream with resample = \"{} Hz\" before the sink", tuples.div_ceil(seconds));
        if seconds != 1 {
            return Err(error!(at, "a WAV file cannot have the rate of `{name}`, {}", input.rate)
                .note(
                    "its header takes whole hertz, and a rounded rate would put every frame at a wrong time",
                )
                .fix(if is_continuous { resample } else { "write it with kind = \"csv\"".into() }));
        }
        let frame = self.samples.bytes() * columns.len() as u64;
        if frame > u16::MAX.into() || frame * tuples > u32::MAX.into() {
            return Err(error!(at, "`{name}` has more data than a WAV header can state")
                .note("that is 64 KiB in a frame, and 4 GiB in a second")
                .fix("choose a smaller `sample_format`, or share the columns among several sinks"));
        }
        if !is_clocked {
            query.warnings.push(
                Diagnostic::warning(
                    at,
                    format!("`{name}` has timestamps of its own, which a WAV file cannot keep"),
                )
                .note("each row goes in the nearest frame, and the run stops if two fall in one")
                .fix(format!("if they jitter or drift, {resample}")),
            );
        }
        Ok(())
    }
}
