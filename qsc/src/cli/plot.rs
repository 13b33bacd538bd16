//! `qsc plot`, and the flags of a picture.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use qsc_formats::series::Pattern;
use qsc_formats::time::iso;

use super::pages::write_page;
use super::{Flags, Stop, fetch, init, load, print, tell};
use crate::diagnostic::printable;
use crate::edge::Failure;
use crate::edge::fetch::Instant;
use crate::edge::tables::{self, Runs};
use crate::pages;
use crate::plot::{self, Bound, Collected, Figure, Size, Transformed, View};
use crate::sort::Sort;
use crate::units::{self, Span};

#[derive(Args)]
#[group(id = "plot")]
#[command(
    mut_arg("file", |file| file.required(true).index(1).help_heading(None).help("A file that `qsc init` reads, or the folder of a store, a history or a recording")),
    after_help = "Exit: 0 the picture is written, 2 usage or an error."
)]
pub struct Request {
    #[command(flatten, next_help_heading = "Reading, as for `qsc init`")]
    reading: init::Request,
    /// Further files, on the same axis
    #[arg(value_name = "FILE", index = 2, help_heading = None)]
    others: Vec<PathBuf>,
    /// The picture: .html, .svg or .png [default: NAME.plot.html]
    #[arg(long, short, value_name = "PICTURE", help_heading = None)]
    out: Option<PathBuf>,
    /// Take units, classes and keys from the source or sink of this plan that the file is of
    #[arg(long, help_heading = None)]
    plan: Option<PathBuf>,
    /// Of a store or a history: the latest stretch, such as 5s
    #[arg(long, value_name = "SPAN", value_parser = fetch::span, conflicts_with_all = ["from", "to"], help_heading = None)]
    last: Option<Span>,
    /// Of a store or a history: only this run
    #[arg(long, value_name = "N", help_heading = None)]
    run: Option<u64>,
    #[command(flatten)]
    picture: Picture,
}

#[derive(Args)]
#[command(next_help_heading = "The picture")]
pub struct Picture {
    /// The columns to draw, in this order; `*` stands for any text, and a+b shares a panel [default: all]
    #[arg(long, alias = "column", value_name = "NAMES", value_delimiter = ',')]
    columns: Vec<String>,
    /// The first time: seconds, a time such as 90min, or a date-time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = bound)]
    from: Option<Bound>,
    /// The end, which is left out
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = bound)]
    to: Option<Bound>,
    /// Columns whose values hold until the next row
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    steps: Vec<String>,
    /// Draw a trace for each value of these columns, or `none` [default: as the rows suggest]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    by: Vec<String>,
    /// Draw only the trace of this key; it can be repeated
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    key: Vec<String>,
    /// Draw the amplitude spectrum of each signal in its place
    #[arg(long)]
    spectrum: bool,
    /// Draw each signal with its spectrogram and its spectrum
    #[arg(long, conflicts_with = "spectrum")]
    spectrogram: bool,
    /// The samples of one transform for those, a power of two
    #[arg(long, value_name = "N", value_parser = segment)]
    segment: Option<usize>,
    /// The highest frequency to draw, such as 500Hz, or the highest order
    #[arg(long, value_name = "FREQUENCY", value_parser = frequency)]
    up_to: Option<f64>,
    /// A logarithmic scale for each panel without negative values
    #[arg(long)]
    log: bool,
    /// The heading [default: the name of the file or the plan]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// Of SVG and PNG; a PNG file has two pixels for each
    #[arg(long, value_name = "PIXELS", default_value = "1000", value_parser = clap::value_parser!(u16).range(400..=4000))]
    width: u16,
    /// The height of each chart [default: by their number]
    #[arg(long, value_name = "PIXELS", value_parser = clap::value_parser!(u16).range(40..=1000))]
    panel_height: Option<u16>,
}

fn bound(text: &str) -> Result<Bound, &'static str> {
    let text = text.trim();
    // A day alone begins at midnight.
    let whole =
        if text.len() == 10 && text.matches('-').count() == 2 { &format!("{text}T00:00:00") } else { text };
    match iso::scan_zoned(whole.as_bytes(), b'\n', 0).filter(|found| found.2 == whole.len()) {
        Some((nanos, true, _)) => Ok(Bound::Date(nanos)),
        Some((nanos, false, _)) => Ok(Bound::Local(nanos)),
        None => text.parse().map(|instant: Instant| Bound::Seconds(instant.nanos)),
    }
}

fn segment(text: &str) -> Result<usize, &'static str> {
    let size =
        text.parse().ok().filter(|size: &usize| size.is_power_of_two() && (8..=1 << 20).contains(size));
    size.ok_or("give a power of two from 8 to 1048576, such as 4096")
}

fn frequency(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|&number: &f64| number > 0.0);
    number.map_or_else(|| units::rate(text).map(|rate| rate.hertz()), Ok)
}

#[derive(Clone, Copy)]
pub enum Format {
    Html,
    Svg,
    Png,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self, Failure> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("html" | "htm") => Ok(Self::Html),
            Some("svg") => Ok(Self::Svg),
            Some("png") => Ok(Self::Png),
            _ => Err(format!("{} is no name for a picture; end it with .html, .svg or .png", path.display())),
        }
    }
}

impl Picture {
    pub fn view(&self) -> Result<View, Failure> {
        let transformed = self
            .spectrum
            .then_some(Transformed::Spectrum)
            .or(self.spectrogram.then_some(Transformed::Spectrogram));
        if self.segment.is_some() && transformed.is_none() {
            return Err("--segment is for --spectrum and --spectrogram; give one of those".into());
        }
        Ok(View {
            columns: self.columns.clone(),
            steps: self.steps.clone(),
            by: self.by.clone(),
            keys: self.key.clone(),
            from: self.from,
            to: self.to,
            transformed,
            segment: self.segment,
            up_to: self.up_to,
            is_logarithmic: self.log,
            title: self.title.clone(),
            ..View::default()
        })
    }

    /// `name` is that of what was read, and none of the `inputs` is overwritten.
    pub fn write(
        &self,
        out: &Path,
        name: &str,
        (tables, view): (Vec<Collected>, &View),
        inputs: &[&Path],
    ) -> Result<(), Failure> {
        let figure = Figure::new(name, tables, view).map_err(|why| format!("{name}: {why}"))?;
        figure.notes.iter().for_each(|note| tell(&format!("note: {}\n", printable(note))));
        let size = Size { width: self.width, panel_height: self.panel_height };
        let bytes = match Format::of(out)? {
            Format::Html => pages::plot::render(figure, size).into_bytes(),
            Format::Svg => plot::svg(&figure, size).into_bytes(),
            Format::Png => {
                let (bytes, lacking) = plot::png(&figure, size)?;
                lacking.inspect(|c| {
                    tell(&format!(
                        "warning: the font of PNG files lacks `{c}`, which SVG and HTML can show\n"
                    ))
                });
                bytes
            }
        };
        write_page(out, bytes, inputs)
    }
}

/// The files of a recording's folder, or else the path itself.
fn files_of(path: &Path) -> Vec<PathBuf> {
    let entries =
        fs::read_dir(path).ok().filter(|_| !tables::is_archive(path)).into_iter().flatten().flatten();
    let is_recording =
        |path: &PathBuf| path.extension().is_some_and(|it| it == "csv") && tables::is_recording(path);
    let mut files = Vec::from_iter(entries.map(|entry| entry.path()).filter(is_recording));
    files.order_by(Ord::cmp);
    if files.is_empty() { vec![path.into()] } else { files }
}

pub fn run(Request { reading, others, out, plan, last, run, picture }: Request) -> Result<(), Stop> {
    let named = Vec::from_iter(reading.file.iter().chain(&others));
    let files = Vec::from_iter(named.iter().flat_map(|path| files_of(path)));
    let stem = tables::name_of(named[0]).replace(['*', '?', '[', ']'], "");
    let out = out.unwrap_or_else(|| {
        format!("{}.plot.html", stem.trim_matches(['-', '_', '.'])).trim_start_matches('.').into()
    });
    Format::of(&out)?;
    let compilation = plan.as_deref().map(|plan| load(plan, Flags::REPLAY_ONLY)).transpose()?;
    let (mut hints, query) =
        (reading.hints(), compilation.as_ref().map(|compilation| &compilation.analysis.query));
    // The rows of one key may well follow those of another.
    hints.sort |= picture.by.iter().any(|key| key != "none");
    let (view, dbc) = (&View { zone: hints.zone, ..picture.view()? }, reading.dbc.as_deref());
    let request =
        tables::Request { view, hints: &hints, dbc, runs: Runs { last, run }, query, files: files.len() };
    let mut all = Vec::new();
    for path in &files {
        let read = tables::read(path, &request).map_err(|why| format!("{}: {why}", path.display()))?;
        read.warnings.iter().for_each(|warning| tell(&format!("warning: {}: {warning}\n", path.display())));
        all.extend(read.all);
    }
    let name = Vec::from_iter(
        named.iter().map(|path| path.file_name().unwrap_or(path.as_os_str()).to_string_lossy()),
    );
    let series = Vec::from_iter(files.iter().filter_map(|path| Pattern::of(path)?.files().ok()).flatten());
    let inputs = Vec::from_iter(files.iter().chain(&series).chain(&plan).map(PathBuf::as_path).chain(dbc));
    picture.write(&out, &name.join(", "), (all, view), &inputs)?;
    print(&format!("{}\n", out.display()))
}
