//! What a file has, from one walk through all its metadata: its channels, with their times, units and scalings.

use std::collections::{BTreeMap, HashMap};

use super::blocks::Blocks;
use super::scales::{Properties, Scaling, Step};
use super::segments::{Paths, Property, Walker};
use super::types::{EPOCH_NANOS, Type};
use crate::channels::{Channel, Clock, Group};
use crate::{FieldType, quoted};

/// A `wf_start_time` within so many nanoseconds of 1904 is a relative time.
const RELATIVE: i128 = 366 * 86_400 * 1_000_000_000;

#[derive(Default)]
struct Object {
    properties: Properties,
    /// For each of its lanes, the type and the number of its values.
    lanes: BTreeMap<u32, (Type, u64)>,
    changes_type: bool,
    /// The first property that has got another value after the channel had some.
    revised: Option<String>,
    /// Each row at which its waveform goes on after a pause, with the nanoseconds from `wf_start_time` to then.
    restarts: Vec<(u64, i64)>,
}

/// How the values of a channel are made.
pub struct Recipe {
    pub object: usize,
    pub scaling: Scaling,
    /// The scale, the type and the number of values of each of its inputs.
    pub inputs: Vec<(u32, Type, u64)>,
    /// What to say if it is read.
    pub note: Option<String>,
}

impl Recipe {
    pub fn length(&self) -> u64 {
        self.inputs.iter().map(|&(.., length)| length).min().unwrap_or(0)
    }
}

#[derive(Default)]
pub struct Contents {
    pub paths: Paths,
    pub groups: Vec<Group>,
    /// One for each channel of each group.
    pub recipes: Vec<Vec<Recipe>>,
    /// For each group, the clock of its waveforms and their restarts.
    clocks: Vec<(Clock, Vec<(u64, i64)>)>,
    pub notes: Vec<String>,
}

/// The names in a path such as `/'group'/'channel'`, where a quote within a name is doubled.
fn names(path: &str) -> Vec<String> {
    let (mut names, mut is_within) = (Vec::<String>::new(), false);
    let mut characters = path.chars().peekable();
    while let Some(c) = characters.next() {
        match names.last_mut().filter(|_| is_within) {
            Some(name) if c != '\'' || characters.next_if_eq(&'\'').is_some() => name.push(c),
            Some(_) => is_within = false,
            None if c == '\'' => {
                names.push(String::new());
                is_within = true;
            }
            None => {}
        }
    }
    names
}

fn text<'a>(properties: &'a Properties, name: &str) -> &'a str {
    if let Some(Property::Text(text)) = properties.get(name) { text.trim() } else { "" }
}

/// The start and the clock of a waveform. One over another quantity, such as a spectrum, has none.
fn timing(properties: &Properties) -> (Option<i64>, Clock) {
    let number =
        |name| if let Some(&Property::Number(number)) = properties.get(name) { Some(number) } else { None };
    let per_second = match &text(properties, "wf_xunit_string").to_lowercase()[..] {
        "" | "s" | "sec" | "second" | "seconds" => 1.0,
        "ms" => 1e3,
        "us" | "µs" | "μs" => 1e6,
        "ns" => 1e9,
        "min" => 1.0 / 60.0,
        "h" => 1.0 / 3600.0,
        _ => f64::NAN,
    };
    let [increment, offset] =
        ["wf_increment", "wf_start_offset"].map(|name| number(name).unwrap_or(0.0) / per_second);
    let (start, offset) = match properties.get("wf_start_time") {
        Some(&Property::Time(nanos)) if (nanos + EPOCH_NANOS).abs() < RELATIVE => {
            (None, offset + (nanos + EPOCH_NANOS) as f64 / 1e9)
        }
        Some(&Property::Time(nanos)) => (nanos.try_into().ok(), offset),
        _ => (None, offset),
    };
    let is_even = increment > 0.0 && increment.is_finite() && offset.is_finite();
    if is_even { (start, Clock::Even { offset, increment }) } else { (None, Clock::Unknown) }
}

impl Object {
    /// Loggers give `wf_start_time` anew with each piece of a waveform. Returns false unless `time` is such a one.
    fn goes_on_at(&mut self, time: i128) -> bool {
        let (Some(&Property::Time(start)), (_, Clock::Even { increment, .. }), Some(&(_, rows))) =
            (self.properties.get("wf_start_time"), timing(&self.properties), self.lanes.values().next())
        else {
            return false;
        };
        let (row, after) = self.restarts.last().copied().unwrap_or_default();
        let (step, elapsed) = (increment * 1e9, (time - start - i128::from(after)) as f64);
        let expected = (rows - row) as f64 * step;
        if elapsed > expected + step / 2.0 {
            self.restarts.push((rows, (time - start).try_into().unwrap_or(i64::MAX)));
        }
        elapsed > expected / 2.0 || elapsed == 0.0
    }

    /// A start that no value follows is a correction, and holds for all.
    fn settle(&mut self) {
        let rows = self.lanes.values().next().map(|&(_, rows)| rows);
        if let (&[(row, after)], Some(Property::Time(start))) =
            (&self.restarts[..], self.properties.get_mut("wf_start_time"))
            && Some(row) == rows
        {
            *start += i128::from(after);
        }
        self.restarts.retain(|&(row, _)| Some(row) != rows);
    }

    fn set(&mut self, name: String, property: Property) {
        if matches!(property, Property::Time(time) if name == "wf_start_time" && self.goes_on_at(time)) {
            return;
        }
        let is_timing =
            ["wf_increment", "wf_start_offset", "wf_start_time", "wf_xunit_string"].contains(&&name[..]);
        let is_about_values = is_timing || name.starts_with("NI_Scal") || name == "NI_Number_Of_Scales";
        if is_about_values
            && !self.lanes.is_empty()
            && self.properties.get(&name).is_some_and(|old| *old != property)
        {
            self.revised.get_or_insert_with(|| name.clone());
        }
        if is_about_values || name == "unit_string" || name == "NI_UnitDescription" {
            self.properties.insert(name, property);
        }
    }

    /// `above` are the properties of its group and its file.
    fn channel(&self, (number, name): (usize, &str), above: [Option<&Properties>; 2]) -> (Channel, Recipe) {
        let ids = Vec::from_iter(self.lanes.keys().copied());
        let is_number =
            |&(ty, _): &(Type, u64)| matches!(ty, Type::Signed(_) | Type::Unsigned(_) | Type::Float(_));
        let owners = [Some(&self.properties), above[0], above[1]]
            .map(|owner| owner.filter(|_| self.lanes.values().all(is_number)));
        let (scaling, fault) = match Scaling::of(owners, &ids) {
            Ok(scaling) => (scaling, self.changes_type.then(|| "changes its type".to_owned())),
            Err(why) => (Scaling::none(ids[0]), Some(why)),
        };
        let input = |step: &Step| {
            let &Step::Input(id) = step else { return None };
            Some(self.lanes.get(&id).map_or((id, Type::Void, 0), |&(ty, length)| (id, ty, length)))
        };
        let inputs = Vec::from_iter(scaling.steps.iter().filter_map(input));
        let plain = (scaling.steps.len() == 1).then(|| inputs[0].1);
        let units = ["unit_string", "NI_UnitDescription"].map(|name| text(&self.properties, name));
        let channel = Channel {
            name: name.into(),
            unit: units.into_iter().find(|unit| !unit.is_empty()).unwrap_or_default().into(),
            kind: fault.map_or_else(|| plain.map_or(Ok(FieldType::F64), Type::kind), Err),
            is_date_time: plain == Some(Type::Timestamp),
        };
        let note = self.revised.as_ref().map(|property| {
            let (name, property) = (quoted(name), quoted(property));
            format!("{property} of the channel {name} changes within the file; as the format says, its last value holds for all rows")
        });
        (channel, Recipe { object: number, scaling, inputs, note })
    }
}

impl Contents {
    /// As [`crate::channels::Rows::times`].
    pub fn times(&self, group: usize, rows: std::ops::Range<u64>) -> Vec<i64> {
        let (clock, restarts) = &self.clocks[group];
        let time = |row| {
            let (first, start) = restarts[..restarts.partition_point(|&(first, _)| first <= row)]
                .last()
                .copied()
                .unwrap_or_default();
            Some(clock.time_of(row - first)?.saturating_add(start))
        };
        if restarts.is_empty() { Vec::new() } else { rows.filter_map(time).collect() }
    }

    fn walk(&mut self, blocks: &mut Blocks) -> Result<Vec<Object>, String> {
        let (mut walker, mut objects, mut is_cut) = (Walker::default(), Vec::<Object>::new(), false);
        loop {
            let position = walker.position;
            let damage = |why: String| match position {
                0 => format!("its first segment cannot be read: {why}"),
                _ => format!(
                    "the segment at byte {position} cannot be read: {why}. A copy that ends before that byte has all earlier rows"
                ),
            };
            let mut set = |number: usize, name, property| {
                objects.resize_with(objects.len().max(number + 1), Object::default);
                objects[number].set(name, property);
            };
            let segment = walker.next(blocks, &mut self.paths, &mut set).map_err(damage)?;
            objects.resize_with(self.paths.len(), Object::default);
            let Some(segment) = segment else { break };
            is_cut = segment.is_cut;
            let counted = walker.layout.extents(&segment, &mut |(number, id), extent| {
                let object = &mut objects[number];
                let (ty, length) = object.lanes.entry(id).or_insert((extent.ty, 0));
                *length = length.saturating_add(extent.length * extent.runs);
                object.changes_type |= *ty != extent.ty;
            });
            counted.map_err(damage)?;
        }
        if is_cut || walker.position < blocks.length {
            self.notes.push("it was cut short, or is still being written; its whole values are read".into());
        }
        objects.iter_mut().for_each(Object::settle);
        Ok(objects)
    }

    /// A group of the file becomes one for each timing that its channels have. A channel without values joins the first.
    pub fn read(blocks: &mut Blocks) -> Result<Self, String> {
        let mut contents = Self::default();
        let objects = contents.walk(blocks)?;
        let mut named = vec![Vec::new(); objects.len()];
        contents.paths.iter().for_each(|(path, &number)| named[number] = names(path));
        let by_names: HashMap<&[String], &Properties> =
            named.iter().zip(&objects).map(|(names, object)| (&names[..], &object.properties)).collect();
        let (mut places, mut firsts) = (HashMap::new(), HashMap::new());
        let (filled, empty): (Vec<usize>, _) =
            (0..objects.len()).partition(|&number| !objects[number].lanes.is_empty());
        for number in filled.into_iter().chain(empty) {
            let ([group, name], object) = (&named[number][..], &objects[number]) else { continue };
            let (start, clock) = timing(&object.properties);
            let first = firsts.get(group).copied().filter(|_| object.lanes.is_empty());
            let place = first.unwrap_or_else(|| {
                let bits = if let Clock::Even { offset, increment } = clock {
                    [offset + 0.0, increment].map(f64::to_bits)
                } else {
                    [0; 2]
                };
                *places.entry((group, start, bits, &object.restarts)).or_insert(contents.groups.len())
            });
            if place == contents.groups.len() {
                contents.clocks.push((clock, object.restarts.clone()));
                let clock = if object.restarts.is_empty() { clock } else { Clock::Stamped };
                contents.groups.push(Group { name: group.clone(), start, clock, channels: Vec::new() });
                contents.recipes.push(Vec::new());
                firsts.entry(group).or_insert(place);
            }
            let above = [1, 0].map(|depth| by_names.get(&named[number][..depth]).copied());
            let (channel, recipe) = object.channel((number, name), above);
            contents.groups[place].channels.push(channel);
            contents.recipes[place].push(recipe);
        }
        Ok(contents)
    }
}
